target_link_libraries(interp_helpers PUBLIC vkmat::glsl)
set_tests_properties(interp_cooperative interp_findings interp_fuzz interp_kernel interp_numbers
                     PROPERTIES LABELS host)
