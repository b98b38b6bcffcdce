# Each NAME.c is the program sample_NAME, and a *.cmake file adds whatever else one needs.
file(GLOB programs CONFIGURE_DEPENDS *.c)
foreach(program IN LISTS programs)
  get_filename_component(name ${program} NAME_WE)
  add_executable(sample_${name} ${program})
  target_link_libraries(sample_${name} PRIVATE vkmat::vkmat ${VKMAT_LIBM})
endforeach()

# Everything but main(), so that tests and samples can use the file readers.
file(GLOB_RECURSE tool_sources CONFIGURE_DEPENDS vkmat-run/*.c)
list(FILTER tool_sources EXCLUDE REGEX "/vkmat-run/main\\.c$")
add_library(vkmat_tool STATIC ${tool_sources})
target_include_directories(vkmat_tool PUBLIC vkmat-run PRIVATE ${PROJECT_SOURCE_DIR}/src/utf8)
target_link_libraries(vkmat_tool PUBLIC vkmat::vkmat vkmat::glsl vkmat_dep::jansson ${VKMAT_LIBM})
if(TARGET vkmat_dep::archive)
  target_link_libraries(vkmat_tool PRIVATE vkmat_dep::archive)
  target_compile_definitions(vkmat_tool PUBLIC VKMAT_HAVE_LIBARCHIVE)
endif()

add_executable(vkmat-run vkmat-run/main.c)
target_link_libraries(vkmat-run PRIVATE vkmat_tool)

file(GLOB extras CONFIGURE_DEPENDS *.cmake)
foreach(extra IN LISTS extras)
  include(${extra})
endforeach()
