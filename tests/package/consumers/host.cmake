# Builds host.c against each kind of vkmat library, with the target `vulkan` as its way to Vulkan.
find_package(vkmat REQUIRED)
find_path(VULKAN_HEADERS vulkan/vulkan_core.h REQUIRED)
include_directories(${VULKAN_HEADERS})

set(first ${CMAKE_CURRENT_LIST_DIR}/../../../samples/first.c)
set_source_files_properties(${first} PROPERTIES COMPILE_DEFINITIONS main=multiply)

add_executable(shared ${CMAKE_CURRENT_LIST_DIR}/host.c ${first})
target_link_libraries(shared PRIVATE vkmat::vkmat vulkan)

add_executable(static ${CMAKE_CURRENT_LIST_DIR}/host.c ${first})
target_link_libraries(static PRIVATE vkmat::static vulkan)
