# The package vkmat. It is put together in this build folder, where the tests import it, and is
# installed only into a wheel.
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

set(package ${CMAKE_CURRENT_BINARY_DIR}/vkmat)
file(MAKE_DIRECTORY ${package}/bin)

Python3_add_library(vkmat_native MODULE
  native/device.c native/module.c native/operations.c native/queue.c native/view.c)
target_compile_definitions(vkmat_native PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(vkmat_native PRIVATE vkmat::vkmat Threads::Threads)
set_target_properties(vkmat_native PROPERTIES
  OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package})
# Were the tool a dependency of the module, its files could not be compiled until the tool is linked.
add_custom_target(vkmat_python)
add_dependencies(vkmat_python vkmat_native vkmat-run)

if(NOT SKBUILD)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/vkmat vkmat/*.py*)
  foreach(source IN LISTS sources ITEMS py.typed)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/vkmat/${source} ${package}/${source} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/vkmat-run ${package}/bin/vkmat-run SYMBOLIC)
  return()
endif()

# A wheel holds no links, so each library is one file. The SDK's libraries are used where they lie,
# until ./dev wheel copies them in.
set(origin $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
set_property(TARGET vkmat vkmat_glsl PROPERTY VERSION)
set_target_properties(vkmat_native PROPERTIES INSTALL_RPATH ${origin}/lib)
set_target_properties(vkmat vkmat_glsl vkmat-run PROPERTIES
  INSTALL_RPATH ${origin}/../lib INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS vkmat_native LIBRARY DESTINATION vkmat)
install(TARGETS vkmat vkmat_glsl vkmat-run
        LIBRARY DESTINATION vkmat/lib NAMELINK_SKIP RUNTIME DESTINATION vkmat/bin)
