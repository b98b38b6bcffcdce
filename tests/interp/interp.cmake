target_sources(interp_helpers PRIVATE $<TARGET_OBJECTS:vkmat_glsl>)
target_link_libraries(interp_helpers PUBLIC vkmat_dep::glslang vkmat_dep::glslang-default-resource-limits)
target_sources(interp_memory PRIVATE runtime/heap.c)
target_link_options(interp_memory PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free)
set_tests_properties(interp_assembly interp_callbacks interp_cooperative interp_findings interp_fuzz interp_kernel
                     interp_memory interp_numbers interp_races interp_subgroups interp_traffic
                     interp_vectors PROPERTIES LABELS host)
