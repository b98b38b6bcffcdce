/* Every row of the multiply-accumulate table, then the mixed products. */
#ifndef TESTS_GEMM_COMBINATIONS_H
#define TESTS_GEMM_COMBINATIONS_H

#include "gemm/case.h"

enum { COMBINATIONS = 25 };

/* At a ragged size. */
gemm_case combination(size_t index, bool sparse);

#endif
