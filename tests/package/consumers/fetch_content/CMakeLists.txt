cmake_minimum_required(VERSION 3.22)
project(uses_fetch_content C)

include(FetchContent)
FetchContent_Declare(vkmat GIT_REPOSITORY ${VKMAT_URL} GIT_TAG main)
FetchContent_MakeAvailable(vkmat)

if(CMAKE_BUILD_TYPE OR CMAKE_C_STANDARD OR TARGET vkmat-run)
  message(FATAL_ERROR "vkmat changed its parent's settings, or brought more than the library")
endif()

add_executable(shared ../../../../samples/first.c)
target_link_libraries(shared PRIVATE vkmat::vkmat)
