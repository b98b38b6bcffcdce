# Not a test by itself: ./dev test --validate runs it first.
add_executable(validation_hazard ${CMAKE_CURRENT_LIST_DIR}/hazard.c)
target_link_libraries(validation_hazard PRIVATE vkmat_dep::vulkan)
