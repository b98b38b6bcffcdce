set_tests_properties(bench_harness.py PROPERTIES LABELS external)
