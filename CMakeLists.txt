cmake_minimum_required(VERSION 3.22)
project(vkmat VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers -Werror
                    -ffp-contract=off -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections)

include(cmake/Dependencies.cmake)
add_subdirectory(src)
if(EXISTS ${PROJECT_SOURCE_DIR}/samples/CMakeLists.txt)
  add_subdirectory(samples)
endif()
enable_testing()
add_subdirectory(tests)
