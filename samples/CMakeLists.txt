# Each NAME.c is the program sample_NAME, and a *.cmake file adds whatever else one needs.
file(GLOB programs CONFIGURE_DEPENDS *.c)
foreach(program IN LISTS programs)
  get_filename_component(name ${program} NAME_WE)
  add_executable(sample_${name} ${program})
  target_link_libraries(sample_${name} PRIVATE vkmat::vkmat $<$<NOT:$<PLATFORM_ID:Windows>>:m>)
endforeach()

file(GLOB_RECURSE tool_sources CONFIGURE_DEPENDS vkmat-run/*.c)
list(FILTER tool_sources EXCLUDE REGEX "/vkmat-run/main\\.c$")
if(tool_sources)
  # Everything but main(), so that tests and samples can use the file readers.
  add_library(vkmat_tool STATIC ${tool_sources})
  target_include_directories(vkmat_tool PUBLIC vkmat-run)
  target_link_libraries(vkmat_tool PUBLIC vkmat::vkmat $<TARGET_NAME_IF_EXISTS:vkmat_glsl>
                        vkmat_dep::jansson $<$<NOT:$<PLATFORM_ID:Windows>>:m>)
endif()
file(GLOB tool_main CONFIGURE_DEPENDS vkmat-run/main.c)
if(tool_main)
  add_executable(vkmat-run ${tool_main})
  target_link_libraries(vkmat-run PRIVATE vkmat_tool)
endif()

file(GLOB extras CONFIGURE_DEPENDS *.cmake)
foreach(extra IN LISTS extras)
  include(${extra})
endforeach()
