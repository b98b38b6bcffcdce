# The engine links the loader itself, and has two shaders of its own.
foreach(pass before after)
  set(shader ${CMAKE_CURRENT_LIST_DIR}/engine/${pass}.comp)
  set(header ${CMAKE_CURRENT_BINARY_DIR}/engine_${pass}.h)
  add_custom_command(OUTPUT ${header}
    COMMAND ${VKMAT_GLSLANG} -V --quiet --vn ${pass}_code -o ${header} ${shader}
    DEPENDS ${shader} VERBATIM)
  target_sources(sample_engine PRIVATE ${header})
endforeach()
target_sources(sample_engine PRIVATE engine/renderer.c)
target_include_directories(sample_engine SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(sample_engine PRIVATE vkmat_dep::vulkan)
