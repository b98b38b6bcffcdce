/* The arguments that CBLAS and CLBlast share. */
#ifndef BENCH_BLAS_H
#define BENCH_BLAS_H

#include "channel.h"

enum {
    ROW_MAJOR = 101,
    NO_TRANSPOSE = 111,
    TRANSPOSE = 112,
    LOWER = 122,
    NON_UNIT = 131,
    LEFT = 141
};

struct blas_layout {
    int op_a, op_b, lda, ldb;
    /* One row times B is a GEMV on B as it is stored. */
    int b_rows, gemv_op;
};

static inline struct blas_layout blas_layout(const struct problem *p)
{
    return (struct blas_layout){.op_a = p->trans_a ? TRANSPOSE : NO_TRANSPOSE,
                                .op_b = p->trans_b ? TRANSPOSE : NO_TRANSPOSE,
                                .lda = p->trans_a ? p->m : p->k,
                                .ldb = p->trans_b ? p->k : p->n,
                                .b_rows = p->trans_b ? p->n : p->k,
                                .gemv_op = p->trans_b ? NO_TRANSPOSE : TRANSPOSE};
}

static inline bool blas_has_type(const struct problem *p)
{
    return vkmat_type_real(p->type) == VKMAT_F32 || vkmat_type_real(p->type) == VKMAT_F64;
}

#endif
