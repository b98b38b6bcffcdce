cmake_minimum_required(VERSION 3.22)
project(uses_find_package C)
find_package(vkmat 0.1 REQUIRED)

add_executable(shared ../../../../samples/first.c)
target_link_libraries(shared PRIVATE vkmat::vkmat)

add_executable(static ../../../../samples/first.c)
target_link_libraries(static PRIVATE vkmat::static)

add_executable(companions_shared companions.c)
target_link_libraries(companions_shared PRIVATE vkmat::glsl vkmat::blas vkmat::vkmat)

add_executable(companions_static companions.c)
target_link_libraries(companions_static PRIVATE vkmat::glsl_static vkmat::blas_static)
