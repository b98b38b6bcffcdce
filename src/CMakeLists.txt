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

add_library(vkmat_internal STATIC ${sources})
target_include_directories(vkmat_internal PUBLIC ${PROJECT_SOURCE_DIR}/include . ${VKMAT_GENERATED_DIR})
target_include_directories(vkmat_internal SYSTEM PUBLIC ${VKMAT_SDK_INCLUDE_DIR} ${VKMAT_VOLK_DIR})
target_link_libraries(vkmat_internal PUBLIC vkmat_dep::SPIRV-Tools-shared vkmat_dep::jansson
                      Threads::Threads ${CMAKE_DL_LIBS} m)
add_library(vkmat::vkmat ALIAS vkmat_internal)
