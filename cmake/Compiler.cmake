# These settings reach only vkmat's own folders, also when it is part of another project.
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_C_FLAGS)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()

# A new compiler's warnings must not stop a user's build, so they are errors only under ./dev.
if(PROJECT_IS_TOP_LEVEL AND DEFINED ENV{VKMAT_DEV_DIR})
  set(under_dev ON)
endif()
option(VKMAT_WERROR "Treat warnings as errors" ${under_dev})

if(NOT MSVC)
  add_compile_options(
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wstrict-prototypes
    -Wmissing-prototypes -Wno-missing-field-initializers $<$<BOOL:${VKMAT_WERROR}>:-Werror>
    -ffunction-sections -fdata-sections
    # The CPU reference's error bounds count every rounding.
    -ffp-contract=off)
  add_link_options($<IF:$<PLATFORM_ID:Darwin>,LINKER:-dead_strip,LINKER:--gc-sections>)
endif()

if(MINGW)
  include_directories(SYSTEM ${CMAKE_CURRENT_LIST_DIR}/mingw)
endif()

if(VKMAT_SANITIZE)
  add_compile_options(-fsanitize=${VKMAT_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${VKMAT_SANITIZE})
endif()
