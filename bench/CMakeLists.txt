add_executable(bench_bandwidth bandwidth.c)
target_link_libraries(bench_bandwidth PRIVATE vkmat::vkmat vkmat_dep::jansson)

add_executable(bench_calls calls.c)
target_link_libraries(bench_calls PRIVATE vkmat::vkmat)

add_executable(bench_small_product small_product.c)
target_link_libraries(bench_small_product PRIVATE vkmat::vkmat)

if(TARGET vkmat_blas)
  add_executable(bench_forwarding forwarding.c)
  target_link_libraries(bench_forwarding PRIVATE vkmat_blas ${CMAKE_DL_LIBS})
endif()

# vkmat-bench starts a process for each library, the POSIX way.
if(NOT UNIX)
  return()
endif()

# The PyTorch worker travels inside the program.
set(worker ${CMAKE_CURRENT_SOURCE_DIR}/gemm/libraries/cublas.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${worker})
file(READ ${worker} text HEX)
string(REGEX REPLACE ".." "0x\\0," text "${text}00")
file(CONFIGURE OUTPUT cublas_worker.inc CONTENT "${text}\n")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS gemm/*.c)
add_executable(vkmat-bench ${sources})
target_compile_definitions(vkmat-bench PRIVATE _XOPEN_SOURCE=700)
target_include_directories(vkmat-bench PRIVATE gemm ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(vkmat-bench SYSTEM PRIVATE ${VKMAT_XXHASH_DIR})
target_link_libraries(vkmat-bench PRIVATE vkmat::vkmat vkmat_dep::jansson ${CMAKE_DL_LIBS} m)
