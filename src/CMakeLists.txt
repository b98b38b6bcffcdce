include(${PROJECT_SOURCE_DIR}/cmake/Libraries.cmake)

# Each folder may include only itself and those before it.
set(layers base tensor target spirv ref interp kernels runtime vk ops)

set(VKMAT_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${VKMAT_GENERATED_DIR})
set(sources)
foreach(layer IN LISTS layers)
  file(GLOB_RECURSE layer_sources CONFIGURE_DEPENDS ${layer}/*.c)
  list(APPEND sources ${layer_sources})
  # A folder with generated code appends it to `sources`.
  file(GLOB generators CONFIGURE_DEPENDS ${layer}/*.cmake)
  foreach(generator IN LISTS generators)
    include(${generator})
  endforeach()
endforeach()

list(JOIN layers , layer_order)
add_custom_target(vkmat_layers
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR} -DLAYERS=${layer_order}
          -P ${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake
  COMMENT "Checking the layers" VERBATIM)

add_library(vkmat_headers INTERFACE)
vkmat_publish(headers vkmat_headers)
target_include_directories(vkmat_headers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

set(system_libraries Threads::Threads ${CMAKE_DL_LIBS} ${VKMAT_LIBM})
set(libraries vkmat_dep::SPIRV-Tools vkmat_dep::jansson ${system_libraries})

get_filename_component(spirv_include_dir ${VKMAT_SPIRV_GRAMMAR_DIR}/../.. ABSOLUTE)

add_library(vkmat_objects OBJECT ${sources})
target_compile_definitions(vkmat_objects PRIVATE VKMAT_BUILDING)
target_include_directories(vkmat_objects PUBLIC . ${VKMAT_GENERATED_DIR})
target_include_directories(vkmat_objects SYSTEM PUBLIC
  ${VKMAT_SDK_INCLUDE_DIR} ${spirv_include_dir} ${VKMAT_VOLK_DIR} ${VKMAT_XXHASH_DIR})
target_link_libraries(vkmat_objects PUBLIC vkmat_headers ${libraries})

# For tests, which also call the vm_ functions.
add_library(vkmat_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(vkmat_internal PUBLIC vkmat_objects)

add_library(vkmat SHARED $<TARGET_OBJECTS:vkmat_objects>)
target_link_libraries(vkmat PUBLIC vkmat_headers PRIVATE ${libraries})
vkmat_shared_library(vkmat vkmat)
add_dependencies(vkmat vkmat_layers)
add_library(vkmat::vkmat ALIAS vkmat)

vkmat_static_library(static vkmat vkmat_objects vkmat_headers ${libraries})

# A companion library is every C file of one folder, on top of the public API.
function(vkmat_companion folder)
  file(GLOB companion_sources CONFIGURE_DEPENDS ${folder}/*.c)
  set(target vkmat_${folder})
  add_library(${target} SHARED ${companion_sources})
  target_compile_definitions(${target} PRIVATE VKMAT_BUILDING)
  target_include_directories(${target} PRIVATE .)
  target_link_libraries(${target} PUBLIC vkmat_headers PRIVATE vkmat ${ARGN})
  vkmat_shared_library(${folder} ${target})
  add_library(vkmat::${folder} ALIAS ${target})
  vkmat_static_library(${folder}_static ${target} ${target} vkmat_static ${ARGN})
  file(GLOB extras CONFIGURE_DEPENDS ${folder}/*.cmake)
  foreach(extra IN LISTS extras)
    include(${extra})
  endforeach()
endfunction()

if(VKMAT_BUILD_GLSL)
  vkmat_companion(glsl vkmat_dep::glslang vkmat_dep::glslang-default-resource-limits)
endif()
if(VKMAT_BUILD_BLAS)
  vkmat_companion(blas ${system_libraries})
endif()
