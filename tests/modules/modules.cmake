target_link_libraries(modules_helpers PUBLIC vkmat::glsl)
set_tests_properties(modules_availability modules_fuzz modules_gate modules_glsl modules_layout
                     modules_reader PROPERTIES LABELS host)
