# Gives a shared library its soname. Before 1.0 the ABI only grows, so the soname stays 0.
function(vkmat_shared_library target)
  set_target_properties(${target} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  if(NOT APPLE AND NOT WIN32)
    target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
    if(NOT VKMAT_SANITIZE)
      target_link_options(${target} PRIVATE LINKER:--no-undefined)
    endif()
  endif()
endfunction()

# A static library of one object in which only the public names are global. A plain archive would
# export volk's symbols, which clash with a host's own volk and shadow the loader's functions.
function(vkmat_sealed_archive target objects)
  set(sealed ${CMAKE_CURRENT_BINARY_DIR}/${target}${CMAKE_C_OUTPUT_EXTENSION})
  # Apple's linker makes hidden symbols local by itself.
  if(NOT APPLE)
    set(localize COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${sealed})
  endif()
  add_custom_command(OUTPUT ${sealed}
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${sealed} $<TARGET_OBJECTS:${objects}>
    ${localize}
    DEPENDS ${objects} $<TARGET_OBJECTS:${objects}>
    COMMENT "Sealing ${target}"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${target} STATIC ${sealed})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
endfunction()
