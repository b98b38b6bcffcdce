# OpenCL is a dependency of this test only.
find_library(VKMAT_OPENCL_LIBRARY OpenCL HINTS ${VKMAT_OPENCL_PREFIX}/lib)
find_path(VKMAT_OPENCL_INCLUDE_DIR CL/cl.h HINTS ${VKMAT_OPENCL_PREFIX}/include)
if(VKMAT_OPENCL_LIBRARY AND VKMAT_OPENCL_INCLUDE_DIR)
  add_executable(builder_opencl ${CMAKE_CURRENT_LIST_DIR}/opencl/main.c)
  target_include_directories(builder_opencl SYSTEM PRIVATE ${VKMAT_OPENCL_INCLUDE_DIR})
  target_link_libraries(builder_opencl PRIVATE builder_helpers ${VKMAT_OPENCL_LIBRARY})
  add_test(NAME builder_opencl COMMAND builder_opencl)
  set_tests_properties(builder_opencl PROPERTIES LABELS "host;external")
else()
  message(STATUS "No OpenCL under VKMAT_OPENCL_PREFIX: Kernel modules are validated, but not run")
endif()

set_tests_properties(builder_rules builder_any_calls builder_modules builder_emulated
                     PROPERTIES LABELS host)

target_sources(builder_any_calls PRIVATE ${CMAKE_CURRENT_LIST_DIR}/../runtime/heap.c)
target_link_options(builder_any_calls PRIVATE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free)
