target_link_libraries(interp_helpers PUBLIC vkmat::glsl)
set_tests_properties(interp_assembly interp_cooperative interp_findings interp_fuzz interp_kernel
                     interp_numbers interp_walkthrough.py PROPERTIES LABELS host)
