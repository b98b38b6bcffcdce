# Defines vkmat::vkmat and vkmat::static and, where they were built, vkmat::glsl, vkmat::blas, their
# _static twins and vkmat::run.
include(CMakeFindDependencyMacro)
find_dependency(Threads)

# Only the static libraries need these. The copies installed with vkmat come first.
foreach(_vkmat_name IN ITEMS SPIRV-Tools-shared jansson glslang glslang-default-resource-limits)
  file(GLOB _vkmat_copies "${CMAKE_CURRENT_LIST_DIR}/../../vkmat/lib${_vkmat_name}.so*")
  if(_vkmat_copies)
    list(GET _vkmat_copies 0 VKMAT_${_vkmat_name}_LIBRARY)
  endif()
  find_library(VKMAT_${_vkmat_name}_LIBRARY ${_vkmat_name})
  if(VKMAT_${_vkmat_name}_LIBRARY AND NOT TARGET vkmat_dep::${_vkmat_name})
    add_library(vkmat_dep::${_vkmat_name} UNKNOWN IMPORTED)
    set_target_properties(vkmat_dep::${_vkmat_name} PROPERTIES
      IMPORTED_LOCATION "${VKMAT_${_vkmat_name}_LIBRARY}")
  endif()
endforeach()
unset(_vkmat_copies)

include("${CMAKE_CURRENT_LIST_DIR}/vkmatTargets.cmake")
