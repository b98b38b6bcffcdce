target_link_libraries(modules_helpers PUBLIC vkmat::glsl)
target_sources(modules_faults PRIVATE runtime/heap.c)
target_link_options(modules_faults PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free)
set_tests_properties(modules_availability modules_faults modules_fuzz modules_gate modules_glsl
                     modules_layout modules_reader modules_tuples PROPERTIES LABELS host)
