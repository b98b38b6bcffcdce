cmake_minimum_required(VERSION 3.22)
project(links_the_loader C)
include(../host.cmake)

find_library(LOADER vulkan REQUIRED)
add_library(vulkan INTERFACE)
target_link_libraries(vulkan INTERFACE ${LOADER})
