# These load the library into Python, which has no sanitizer's runtime, so they are external.
file(GLOB names RELATIVE ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/test_*.py)
list(TRANSFORM names REPLACE ^test_ python_)
set_tests_properties(${names} PROPERTIES LABELS external)
set_property(TEST ${names} APPEND PROPERTY ENVIRONMENT_MODIFICATION
             PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/python)
if(NOT VKMAT_BUILD_PYTHON)
  set_tests_properties(${names} PROPERTIES DISABLED ON)
endif()

# Its queue is plain C, so the sanitizers do see that.
set(native ${PROJECT_SOURCE_DIR}/python/native)
target_sources(python_queue_threads PRIVATE ${native}/queue.c)
target_include_directories(python_queue_threads PRIVATE ${native})
