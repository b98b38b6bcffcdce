cmake_minimum_required(VERSION 3.22)
project(uses_cxx CXX)
find_package(vkmat REQUIRED)
find_path(VULKAN_HEADERS vulkan/vulkan_core.h REQUIRED)

add_executable(shared main.cpp)
target_include_directories(shared SYSTEM PRIVATE ${VULKAN_HEADERS})
target_link_libraries(shared PRIVATE vkmat::vkmat)
target_compile_options(shared PRIVATE -Wall -Wextra -Wpedantic -Werror)
# Warnings from vkmat's headers must show.
set_target_properties(shared PROPERTIES CXX_STANDARD 11 NO_SYSTEM_FROM_IMPORTED ON)
