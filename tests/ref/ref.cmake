foreach(program cast products)
  add_executable(ref_${program} ${CMAKE_CURRENT_LIST_DIR}/programs/${program}.c)
  target_link_libraries(ref_${program} PRIVATE vkmat_internal)
endforeach()
set_tests_properties(ref_gemm ref_bound ref_faults ref_orders ref_sparse ref_compare ref_cast.py
                     ref_structured.py ref_structured_check.py PROPERTIES LABELS host)
