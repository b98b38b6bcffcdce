foreach(program runtime_faults runtime_memory runtime_embedding)
  target_link_options(${program} PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free)
endforeach()

add_test(NAME runtime_sample_engine COMMAND sample_engine)
