set(preloading blas_netlib.py blas_python.py blas_lapack.py)
if(NOT TARGET vkmat_blas)
  set_tests_properties(blas_routing.py ${preloading} PROPERTIES DISABLED TRUE)
  return()
endif()

add_library(blas_tracer SHARED ${CMAKE_CURRENT_LIST_DIR}/programs/tracer.c)
target_link_libraries(blas_tracer PRIVATE vkmat_headers ${CMAKE_DL_LIBS})

foreach(client blas_client blas_failing_client blas_traced_client)
  add_executable(${client} ${CMAKE_CURRENT_LIST_DIR}/programs/client.c)
  target_link_libraries(${client} PRIVATE $<$<STREQUAL:${client},blas_traced_client>:blas_tracer>
                        vkmat_blas Threads::Threads ${CMAKE_DL_LIBS} m)
endforeach()
target_sources(blas_failing_client PRIVATE ${CMAKE_CURRENT_LIST_DIR}/programs/failing_gemm.c)
set_target_properties(blas_failing_client PROPERTIES ENABLE_EXPORTS TRUE)

add_library(blas_other SHARED ${CMAKE_CURRENT_LIST_DIR}/programs/other_blas.c)
target_link_libraries(blas_other PRIVATE vkmat_headers)
set_target_properties(blas_other PROPERTIES
  OUTPUT_NAME blas SOVERSION 3 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/other_blas)

foreach(name FIRST SECOND)
  add_library(blas_private_${name} SHARED ${CMAKE_CURRENT_LIST_DIR}/programs/private_blas.c)
  target_compile_definitions(blas_private_${name} PRIVATE NAME="${name}")
  target_link_libraries(blas_private_${name} PUBLIC vkmat_headers)
  add_library(blas_plugin_${name} MODULE ${CMAKE_CURRENT_LIST_DIR}/programs/plugin.c)
  target_link_libraries(blas_plugin_${name} PRIVATE blas_private_${name})
  set_property(TEST blas_routing.py APPEND PROPERTY
    ENVIRONMENT ${name}_PLUGIN=$<TARGET_FILE:blas_plugin_${name}>)
endforeach()

set_property(TEST blas_routing.py APPEND PROPERTY ENVIRONMENT OTHER_BLAS=$<TARGET_FILE:blas_other>)

add_library(blas_simulation MODULE ${CMAKE_CURRENT_LIST_DIR}/programs/simulation.c)
target_link_libraries(blas_simulation PRIVATE vkmat_headers)

set_property(TEST ${preloading} APPEND PROPERTY ENVIRONMENT
  VKMAT_BLAS=$<TARGET_FILE:vkmat_blas> SIMULATION=$<TARGET_FILE:blas_simulation>)
set_tests_properties(${preloading} PROPERTIES LABELS external)
