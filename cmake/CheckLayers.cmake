# cmake -DSOURCE=src -DLAYERS=a,b,c -P CheckLayers.cmake
# Fails if a file includes a folder that comes after its own, or breaks a rule below.
cmake_minimum_required(VERSION 3.22)
string(REPLACE , ";" layers ${LAYERS})

# The reference judges the kernels, so it shares no code with what makes them.
set(barred_in_ref spirv)
set(only_folder_with_vulkan vk)

set(problems "")
set(allowed)
foreach(layer IN LISTS layers)
  list(APPEND allowed ${layer})
  file(GLOB_RECURSE files RELATIVE ${SOURCE} ${SOURCE}/${layer}/*.[ch])
  foreach(file IN LISTS files)
    file(STRINGS ${SOURCE}/${file} lines REGEX "^ *# *include")
    foreach(line IN LISTS lines)
      if(line MATCHES "\"([^/\"]+)/[^\"]*\"")
        set(folder ${CMAKE_MATCH_1})
        if(folder STREQUAL ".." OR folder IN_LIST barred_in_${layer}
           OR (folder IN_LIST layers AND NOT folder IN_LIST allowed))
          string(APPEND problems "  ${file}: ${layer} may not use ${CMAKE_MATCH_0}\n")
        endif()
      endif()
      if(line MATCHES "[<\"](volk\\.[ch]|vulkan/)" AND NOT layer STREQUAL only_folder_with_vulkan)
        string(APPEND problems "  ${file}: only ${only_folder_with_vulkan} may include Vulkan\n")
      endif()
    endforeach()
  endforeach()
endforeach()

if(problems)
  message(FATAL_ERROR "A folder includes only those before it in ${LAYERS}:\n${problems}")
endif()
