# Finds what the chosen parts need, and reports everything that is missing or too old at once.
include(${CMAKE_CURRENT_LIST_DIR}/Import.cmake)
find_package(Threads REQUIRED)
if(NOT WIN32)
  set(VKMAT_LIBM m)
endif()
if(DEFINED ENV{VULKAN_SDK})
  list(APPEND CMAKE_PREFIX_PATH $ENV{VULKAN_SDK})
endif()

# What was refused is looked for afresh on the next run.
function(vkmat_refuse variable problem)
  set_property(GLOBAL APPEND_STRING PROPERTY VKMAT_PROBLEMS "  - ${problem}\n")
  unset(${variable} CACHE)
endfunction()

function(vkmat_require variable what)
  if(NOT ${variable})
    vkmat_refuse(${variable} "${what}: not found")
  elseif(ARGC GREATER 2 AND "${ARGV3}" VERSION_LESS "${ARGV2}")
    vkmat_refuse(${variable} "${what}: need ${ARGV2} or later, found ${ARGV3} at ${${variable}}")
  endif()
endfunction()

# Sets `result` to the numbers that `pattern` captures in `text`, joined by dots.
function(vkmat_version_in text pattern result)
  set(parts)
  if(text MATCHES "${pattern}")
    foreach(index RANGE 1 ${CMAKE_MATCH_COUNT})
      list(APPEND parts ${CMAKE_MATCH_${index}})
    endforeach()
  else()
    set(parts 0)
  endif()
  list(JOIN parts . version)
  set(${result} ${version} PARENT_SCOPE)
endfunction()

function(vkmat_file_version path pattern result)
  set(text "")
  if(EXISTS "${path}")
    file(READ "${path}" text LIMIT 8192)
  endif()
  vkmat_version_in("${text}" "${pattern}" version)
  set(${result} ${version} PARENT_SCOPE)
endfunction()

# Defines vkmat_dep::NAME.
function(vkmat_import name header)
  vkmat_import_library(${name} GLOBAL)
  find_path(VKMAT_${name}_INCLUDE_DIR ${header})
  vkmat_require(VKMAT_${name}_LIBRARY "the ${name} library")
  if(VKMAT_${name}_LIBRARY)
    vkmat_require(VKMAT_${name}_INCLUDE_DIR "${header}, the header of ${name}")
  endif()
  set_target_properties(vkmat_dep::${name} PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${VKMAT_${name}_INCLUDE_DIR}")
endfunction()

find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(NOT Python3_Interpreter_FOUND)
  vkmat_refuse(Python3_EXECUTABLE "Python 3.9 or later, which generates tables: not found")
endif()

# 1.4.321 is the first SDK with VK_EXT_shader_float8.
find_path(VKMAT_SDK_INCLUDE_DIR vulkan/vulkan_core.h)
vkmat_file_version(${VKMAT_SDK_INCLUDE_DIR}/vulkan/vulkan_core.h
  "VK_HEADER_VERSION ([0-9]+).*VK_MAKE_API_VERSION\\(0, ([0-9]+), ([0-9]+), VK_HEADER" found)
string(REGEX REPLACE "^([0-9]+)\\.(.*)$" "\\2.\\1" found ${found})
vkmat_require(VKMAT_SDK_INCLUDE_DIR "the Vulkan headers" 1.4.321 ${found})
find_file(VKMAT_VK_XML vk.xml PATH_SUFFIXES share/vulkan/registry)
vkmat_require(VKMAT_VK_XML "vk.xml, the Vulkan registry")

find_path(VKMAT_SPIRV_GRAMMAR_DIR spirv.core.grammar.json PATH_SUFFIXES spirv/unified1)
vkmat_require(VKMAT_SPIRV_GRAMMAR_DIR "SPIRV-Headers, with its grammar files")
if(VKMAT_SPIRV_GRAMMAR_DIR)
  # The grammar carries no release number.
  file(STRINGS ${VKMAT_SPIRV_GRAMMAR_DIR}/spirv.core.grammar.json found
       REGEX SPV_EXT_float8 LIMIT_COUNT 1)
  if(NOT found)
    vkmat_refuse(VKMAT_SPIRV_GRAMMAR_DIR
      "SPIRV-Headers: need 1.4.321 or later, found one without SPV_EXT_float8 at ${VKMAT_SPIRV_GRAMMAR_DIR}")
  endif()
endif()

# SPIRV-Tools must be run to tell its version. That also shows whether it can be linked.
function(vkmat_check_spirv_tools)
  try_run(VKMAT_SPIRV_TOOLS_STATUS VKMAT_SPIRV_TOOLS_LINKS ${PROJECT_BINARY_DIR}/spirv-tools-version
          ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/spirv_tools_version.c
          LINK_LIBRARIES vkmat_dep::SPIRV-Tools
          COMPILE_OUTPUT_VARIABLE log RUN_OUTPUT_VARIABLE output)
  if(VKMAT_SPIRV_TOOLS_LINKS)
    vkmat_version_in("${output}" "([0-9]+)\\.([0-9]+)" found)
    vkmat_require(VKMAT_SPIRV-Tools_LIBRARY SPIRV-Tools 2025.3 ${found})
  else()
    set(file ${PROJECT_BINARY_DIR}/spirv-tools-version.log)
    file(WRITE ${file} "${log}")
    vkmat_refuse(VKMAT_SPIRV-Tools_LIBRARY "SPIRV-Tools: ${VKMAT_SPIRV-Tools_LIBRARY} does not \
link, and ${file} says why. A static one needs the C++ runtime (Debian: g++)")
  endif()
  set(VKMAT_SPIRV_TOOLS_ASKED "${VKMAT_SPIRV-Tools_LIBRARY}" CACHE INTERNAL "")
endfunction()

vkmat_import(SPIRV-Tools spirv-tools/libspirv.h)
if(VKMAT_SPIRV-Tools_LIBRARY AND VKMAT_SPIRV-Tools_INCLUDE_DIR
   AND NOT VKMAT_SPIRV_TOOLS_ASKED STREQUAL VKMAT_SPIRV-Tools_LIBRARY
   AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR))
  vkmat_check_spirv_tools()
endif()

find_program(VKMAT_GLSLANG NAMES glslang glslangValidator)
set(output "")
if(VKMAT_GLSLANG)
  execute_process(COMMAND ${VKMAT_GLSLANG} --version OUTPUT_VARIABLE output)
endif()
vkmat_version_in("${output}" "Glslang Version: [0-9]+:([0-9]+)\\.([0-9]+)" found)
vkmat_require(VKMAT_GLSLANG "the glslang program" 15.4 ${found})

vkmat_import(jansson jansson.h)
if(VKMAT_jansson_INCLUDE_DIR)
  vkmat_file_version(${VKMAT_jansson_INCLUDE_DIR}/jansson.h
                     "JANSSON_VERSION +\"([0-9]+)\\.([0-9]+)" found)
  vkmat_require(VKMAT_jansson_INCLUDE_DIR Jansson 2.13 ${found})
endif()

find_path(VKMAT_XXHASH_DIR xxhash.h)
vkmat_require(VKMAT_XXHASH_DIR "xxhash.h, the header of xxHash")

find_path(VKMAT_VOLK_DIR volk.c PATH_SUFFIXES volk)
vkmat_require(VKMAT_VOLK_DIR
  "volk.c, of the Vulkan meta-loader volk (Debian: libvulkan-volk-dev, not libvolk2-dev)")

if(VKMAT_BUILD_GLSL)
  vkmat_import(glslang glslang/Include/glslang_c_interface.h)
  vkmat_import(glslang-default-resource-limits glslang/Public/resource_limits_c.h)
endif()
if(VKMAT_BUILD_TOOL)
  vkmat_import(vulkan vulkan/vulkan.h)
endif()
if(VKMAT_BUILD_TOOL AND VKMAT_USE_LIBARCHIVE)
  find_library(VKMAT_archive_LIBRARY archive)
  find_path(VKMAT_archive_INCLUDE_DIR archive.h)
  if(VKMAT_archive_LIBRARY AND VKMAT_archive_INCLUDE_DIR)
    vkmat_import(archive archive.h)
  else()
    message(STATUS "libarchive was not found, so vkmat-run will refuse .npz, .zip and .gz files")
  endif()
endif()
if(VKMAT_BUILD_TESTS)
  vkmat_import(cmocka cmocka.h)
endif()

get_property(problems GLOBAL PROPERTY VKMAT_PROBLEMS)
if(problems)
  message(FATAL_ERROR
    "vkmat cannot be built with what was found:\n${problems}"
    "Point CMAKE_PREFIX_PATH or VULKAN_SDK at these, or run ./dev build, which fetches them. "
    "-DVKMAT_BUILD_TESTS=OFF does without cmocka.")
endif()
