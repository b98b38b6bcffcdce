set_tests_properties(tensor_view PROPERTIES LABELS host)
