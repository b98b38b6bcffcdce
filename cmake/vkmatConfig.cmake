# Defines vkmat::vkmat and vkmat::static and, where they were built, vkmat::glsl, vkmat::blas, their
# _static twins and vkmat::run.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/Import.cmake")

# Only the static libraries need these. The copies installed with vkmat come first.
foreach(_vkmat_name IN ITEMS SPIRV-Tools jansson glslang glslang-default-resource-limits)
  set(_vkmat_stem "${CMAKE_CURRENT_LIST_DIR}/../../vkmat/lib${_vkmat_name}")
  file(GLOB _vkmat_copies "${_vkmat_stem}-shared.so*" "${_vkmat_stem}.so*" "${_vkmat_stem}.a")
  if(_vkmat_copies)
    list(GET _vkmat_copies 0 VKMAT_${_vkmat_name}_LIBRARY)
  endif()
  if(NOT TARGET vkmat_dep::${_vkmat_name})
    vkmat_import_library(${_vkmat_name})
  endif()
endforeach()
unset(_vkmat_copies)
unset(_vkmat_stem)

include("${CMAKE_CURRENT_LIST_DIR}/vkmatTargets.cmake")
