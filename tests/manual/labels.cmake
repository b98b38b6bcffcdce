# It builds the manual's programs as a reader would, so once is enough, and without a sanitizer.
set_tests_properties(manual_examples.py PROPERTIES LABELS external)
