cmake_minimum_required(VERSION 3.22)
project(has_its_own_volk C)
include(../host.cmake)

add_library(vulkan OBJECT ${VKMAT_VOLK_DIR}/volk.c)
target_include_directories(vulkan PUBLIC ${VKMAT_VOLK_DIR})
target_compile_definitions(vulkan PUBLIC HOST_USES_VOLK)
target_link_libraries(vulkan PUBLIC ${CMAKE_DL_LIBS})
