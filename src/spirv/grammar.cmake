# Availability is data: these tables come from the Khronos grammar and the Vulkan registry.
add_custom_command(
  OUTPUT ${VKMAT_GENERATED_DIR}/spirv_grammar.c
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_LIST_DIR}/grammar.py ${VKMAT_SPIRV_GRAMMAR_DIR}
          ${VKMAT_VK_XML} ${VKMAT_GENERATED_DIR}/spirv_grammar.c
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/grammar.py ${VKMAT_SPIRV_GRAMMAR_DIR}/spirv.core.grammar.json
          ${VKMAT_VK_XML}
  COMMENT "Generating the SPIR-V availability tables"
  VERBATIM)
list(APPEND sources ${VKMAT_GENERATED_DIR}/spirv_grammar.c)
