target_link_libraries(tool_fuzz PRIVATE vkmat_tool)
target_link_libraries(tool_round_trip PRIVATE vkmat_tool)
set_tests_properties(tool_fuzz tool_extensions.py tool_files.py tool_inputs.py tool_inspect.py tool_statistics.py
                     tool_round_trip tool_tables.py tool_usage.py PROPERTIES LABELS host)
