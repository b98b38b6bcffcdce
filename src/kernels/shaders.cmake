# The kernels that only move bits are GLSL. Each becomes lists of SPIR-V words to include: one that
# is valid from 1.0 to 1.3, and one from 1.4 on, where buffers are declared differently.
file(GLOB shader_programs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/shaders/*.comp)
file(GLOB shader_includes CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/shaders/*.glsl)
foreach(shader IN LISTS shader_programs)
  get_filename_component(shader_name ${shader} NAME_WE)
  foreach(spirv IN ITEMS 1.0 1.4)
    set(words ${VKMAT_GENERATED_DIR}/${shader_name}_${spirv}.inc)
    add_custom_command(OUTPUT ${words}
      COMMAND ${VKMAT_GLSLANG} --quiet -V --target-env spirv${spirv} -x -o ${words} ${shader}
      DEPENDS ${shader} ${shader_includes}
      COMMENT "Compiling shaders/${shader_name}.comp for SPIR-V ${spirv}"
      VERBATIM)
    list(APPEND sources ${words})
  endforeach()
endforeach()
