# Each AREA/test_NAME.c is the program and the test AREA_NAME. The other C files of an area are
# its helpers, and an area's *.cmake files add whatever else it needs.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(vkmat_test_support STATIC ${support_sources})
target_include_directories(vkmat_test_support PUBLIC .)
target_link_libraries(vkmat_test_support PUBLIC vkmat_internal vkmat_dep::cmocka)

# What ThreadSanitizer runs: the tests with "threads" in their name.
add_custom_target(threaded_tests)

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(program IN LISTS programs)
  string(REGEX REPLACE "^(.*)/test_(.*)\\.c$" "\\1_\\2" name ${program})
  get_filename_component(area ${program} DIRECTORY)
  if(NOT TARGET ${area}_helpers)
    file(GLOB helpers CONFIGURE_DEPENDS ${area}/*.c)
    list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
    if(helpers)
      add_library(${area}_helpers STATIC ${helpers})
      target_link_libraries(${area}_helpers PUBLIC vkmat_test_support)
    else()
      add_library(${area}_helpers ALIAS vkmat_test_support)
    endif()
  endif()
  add_executable(${name} ${program})
  target_link_libraries(${name} PRIVATE ${area}_helpers)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  if(name MATCHES threads)
    add_dependencies(threaded_tests ${name})
  endif()
endforeach()

# Each AREA/test_NAME.py is the test AREA_NAME.py, with this build's programs on its PATH.
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
foreach(script IN LISTS scripts)
  string(REPLACE /test_ _ name ${script})
  add_test(NAME ${name} COMMAND Python3::Interpreter -m pytest tests/${script}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "VKMAT_BUILD_DIR=${PROJECT_BINARY_DIR};VKMAT_SANITIZE=${VKMAT_SANITIZE}"
    ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin)
endforeach()

file(GLOB extras CONFIGURE_DEPENDS */*.cmake)
foreach(extra IN LISTS extras)
  include(${extra})
endforeach()
