# Installs a target, which other projects know as vkmat::NAME.
function(vkmat_publish name target)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY VKMAT_PUBLISHED ${target})
endfunction()

# Gives a shared library its soname. Before 1.0 the ABI only grows, so the soname stays 0.
function(vkmat_shared_library name target)
  vkmat_publish(${name} ${target})
  set_target_properties(${target} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  if(NOT APPLE AND NOT WIN32)
    target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
    if(NOT VKMAT_SANITIZE)
      target_link_options(${target} PRIVATE LINKER:--no-undefined)
    endif()
  endif()
endfunction()

# vkmat_static_library(NAME FILE OBJECTS LIBRARY...)
# An archive of one object, in which only the public names are global. A plain archive would export
# volk's symbols, which clash with a host's own volk and shadow the loader's functions.
function(vkmat_static_library name file objects)
  if(MSVC)
    return()
  endif()
  set(target vkmat_${name})
  set(sealed ${CMAKE_CURRENT_BINARY_DIR}/${target}${CMAKE_C_OUTPUT_EXTENSION})
  if(WIN32)
    # COFF has no visibility, so the public names are told by their spelling. The .refptr symbols
    # are pointers that the linker merges by name, and .drectve would make the host export our API.
    set(localize COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=vkmat_*
                 --keep-global-symbol=.refptr.* --remove-section=.drectve ${sealed})
  elseif(NOT APPLE) # whose linker makes hidden symbols local by itself
    set(localize COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${sealed})
  endif()
  # Of the compiler's flags, only those that choose the processor bear on a partial link.
  separate_arguments(machine NATIVE_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
  list(FILTER machine INCLUDE REGEX "^(-m32|-m64|--target=.*)$")
  if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILE_OPTIONS_TARGET)
    list(APPEND machine ${CMAKE_C_COMPILE_OPTIONS_TARGET}${CMAKE_C_COMPILER_TARGET})
  endif()
  add_custom_command(OUTPUT ${sealed}
    COMMAND ${CMAKE_C_COMPILER} ${machine} -r -nostdlib -o ${sealed} $<TARGET_OBJECTS:${objects}>
    ${localize}
    DEPENDS ${objects} $<TARGET_OBJECTS:${objects}>
    COMMENT "Sealing ${target}"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${target} STATIC ${sealed})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C OUTPUT_NAME ${file})
  target_link_libraries(${target} INTERFACE ${ARGN})
  add_library(vkmat::${name} ALIAS ${target})
  vkmat_publish(${name} ${target})
endfunction()
