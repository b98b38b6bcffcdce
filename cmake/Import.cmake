# Turns a library of another project into a target. The installed package uses this too, since
# vkmat's static libraries leave theirs for the program to link.

# Sets `result` to the C++ runtime that an archive was built for, which CMake would not give to a C
# program. The names in its index tell LLVM's from GNU's.
function(vkmat_cxx_runtime archive result)
  file(STRINGS "${archive}" name REGEX "_ZNK?S(t3__1|t6__ndk1|t7__cxx11|s)" LIMIT_COUNT 1)
  if(name MATCHES "St3__1|St6__ndk1")
    set(${result} c++ PARENT_SCOPE)
  elseif(name)
    set(${result} stdc++ PARENT_SCOPE)
  endif()
endfunction()

function(vkmat_is_archive file result)
  if(file MATCHES "\\.(a|lib)$" AND NOT file MATCHES "\\.dll\\.a$")
    set(${result} TRUE PARENT_SCOPE)
  else()
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Sets `result` to what must be linked after a static library, which cannot say so itself.
function(vkmat_archive_needs name archive result)
  set(needs)
  # glslang may have been built with the optimiser, whose C++ names SPIRV-Tools-shared hides.
  if(name STREQUAL "glslang")
    get_filename_component(folder "${archive}" DIRECTORY)
    foreach(part IN ITEMS SPIRV-Tools-opt SPIRV-Tools)
      find_library(VKMAT_glslang_${part}_LIBRARY ${part} PATHS "${folder}"
                   NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
      if(VKMAT_glslang_${part}_LIBRARY)
        list(APPEND needs "${VKMAT_glslang_${part}_LIBRARY}")
      endif()
    endforeach()
  endif()
  set(runtime)
  vkmat_cxx_runtime("${archive}" runtime)
  if(runtime)
    list(APPEND needs ${runtime} m)
  endif()
  set(${result} ${needs} PARENT_SCOPE)
endfunction()

# vkmat_import_library(NAME [GLOBAL])
# Sets VKMAT_NAME_LIBRARY and defines vkmat_dep::NAME. Beside its static library, SPIRV-Tools may
# have a shared one by another name, which comes first. Windows has vulkan-1.
function(vkmat_import_library name)
  find_library(VKMAT_${name}_LIBRARY NAMES ${name}-shared ${name} ${name}-1 NAMES_PER_DIR)
  set(file "${VKMAT_${name}_LIBRARY}")
  set(needs)
  vkmat_is_archive("${file}" static)
  if(static AND EXISTS "${file}")
    vkmat_archive_needs(${name} "${file}" needs)
  endif()
  add_library(vkmat_dep::${name} UNKNOWN IMPORTED ${ARGN})
  set_target_properties(vkmat_dep::${name} PROPERTIES
    IMPORTED_LOCATION "${file}" INTERFACE_LINK_LIBRARIES "${needs}")
endfunction()
