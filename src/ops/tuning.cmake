# The shipped tuning table, as the bytes of an array.
set(defaults ${CMAKE_CURRENT_LIST_DIR}/tuning/defaults.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${defaults})
file(READ ${defaults} bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
file(CONFIGURE OUTPUT ${VKMAT_GENERATED_DIR}/tuning_defaults.inc CONTENT "${bytes}\n")
