# The engine links the loader itself, and has two shaders of its own.
foreach(pass before after)
  set(shader ${CMAKE_CURRENT_LIST_DIR}/engine/${pass}.comp)
  set(header ${CMAKE_CURRENT_BINARY_DIR}/engine_${pass}.h)
  add_custom_command(OUTPUT ${header}
    COMMAND ${VKMAT_GLSLANG} -V --quiet --vn ${pass}_code -o ${header} ${shader}
    DEPENDS ${shader} VERBATIM)
  list(APPEND engine_headers ${header})
endforeach()
# As sources of the program, they and so its objects would wait for the library to be linked.
add_custom_target(engine_shaders DEPENDS ${engine_headers})
add_dependencies(sample_engine engine_shaders)
target_sources(sample_engine PRIVATE engine/renderer.c)
target_include_directories(sample_engine SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(sample_engine PRIVATE vkmat_dep::vulkan)
