/* A and B of vkmat-run gemm, as they are stored. */
#include "gemm_problem.h"

#include <stdio.h>

enum { MXFP4_BLOCK = 32 };

const char *const packings[PACKING_COUNT] = {"none", "gptq", "gptq-v2", "awq",
                                             "u4",   "i4",   "e2m1",    "mxfp4"};

static outcome unpack_nibbles(const char *operand, int packing, vkmat_view *factor)
{
    if (vkmat_type_is_float(vkmat_type_real(factor->type)) || vkmat_type_bits(factor->type) < 8)
        return bad_input("%s is %s; packed values come in integers, such as u8 or i32", operand,
                         vkmat_type_name(factor->type));
    vkmat_view nibbles = *factor;
    nibbles.shape[nibbles.rank - 1] *= vkmat_type_bits(factor->type) / 4;
    if (packing == PACKED_MXFP4) {
        if (nibbles.rank < 2 || nibbles.shape[--nibbles.rank] != MXFP4_BLOCK)
            return bad_input("%s is %s; mxfp4 blocks are [..., K / 32, 16] bytes", operand,
                             shape_text(factor).chars);
        nibbles.shape[nibbles.rank - 1] *= MXFP4_BLOCK;
        packing = PACKED_E2M1;
    }
    TRY_LIBRARY(vkmat_type_parse(packings[packing], &nibbles.type));
    *factor = vkmat_host_array(factor->host, nibbles.type, nibbles.rank, nibbles.shape);
    return SUCCESS;
}

static outcome check_blocks(const gemm_problem *problem, bool is_b, const vkmat_view *factor)
{
    const gemm_settings *settings = problem->settings;
    const char *operand = problem->session->operands[is_b];
    const char *name = format_info(problem->format[is_b]).name;
    if (is_b ? settings->b_type || settings->b_packing
             : settings->a_type || settings->a_packing || settings->sparse_a || settings->prune)
        return bad_input("%s is %s, and is multiplied as it is stored; expand it with op cast",
                         operand, name);
    if (factor->rank > 1 && (is_b ? !settings->trans_b : settings->trans_a))
        return bad_input("%s is %s, whose blocks must lie along K: %s", operand, name,
                         is_b ? "weights of [outputs, inputs] go with --trans-b"
                              : "it cannot go with --trans-a");
    return SUCCESS;
}

outcome load_factor(gemm_problem *problem, bool is_b, vkmat_view *factor)
{
    const gemm_settings *settings = problem->settings;
    const char *operand = problem->session->operands[is_b];
    int packing = is_b ? settings->b_packing : settings->a_packing;
    vkmat_type type = is_b ? settings->b_type : settings->a_type;
    type = type || packing ? type : settings->type;
    vkmat_type fallback = !packing              ? VKMAT_TYPE_DEFAULT
                          : packing < PACKED_U4 ? VKMAT_I32
                                                : VKMAT_U8;
    TRY(operand_read_blocks(problem->session, operand, type ? type : fallback,
                            type ? READ_CONVERTED : 0, factor, &problem->format[is_b]));
    if (factor->rank == 0)
        return bad_input("%s is a scalar; scale with --alpha", operand);
    if (problem->format[is_b])
        TRY(check_blocks(problem, is_b, factor));
    else if (structure_of(problem, is_b) & VKMAT_INVERSE && operand_is_random(operand))
        TRY(in_context(condition_random_triangle(problem, factor), operand));
    if (packing >= PACKED_U4)
        TRY(unpack_nibbles(operand, packing, factor));
    else if (packing && !is_b)
        return bad_input("--a-packing is u4, i4, e2m1 or mxfp4; %s weights are B",
                         packings[packing]);
    if (factor->rank > 1 && (is_b ? settings->trans_b : settings->trans_a))
        *factor = vkmat_transposed(*factor);
    return SUCCESS;
}

vkmat_view values_of(const gemm_problem *problem, bool is_b)
{
    vkmat_view values = is_b ? problem->b : problem->a;
    int64_t *last = &values.shape[values.rank - 1];
    int64_t *depth = is_b && values.rank > 1 ? last - 1 : last;
    if (problem->format[is_b]) {
        vkmat_format_info info = format_info(problem->format[is_b]);
        *depth = *depth / info.block_bytes * info.block_length;
    } else if (is_b && problem->args.b_packing) {
        *(problem->args.b_packing == VKMAT_PACKING_AWQ ? last : depth) *= 8;
    }
    return values;
}

short_text type_name_of(const gemm_problem *problem, bool is_b)
{
    const char *name = vkmat_type_name((is_b ? problem->b : problem->a).type);
    if (problem->format[is_b])
        name = format_info(problem->format[is_b]).name;
    else if (is_b && problem->args.b_packing)
        name = packings[problem->args.b_packing];
    vkmat_type stored = problem->wide_integer[is_b];
    short_text text;
    snprintf(text.chars, sizeof text.chars, "%s%s%s", stored ? vkmat_type_name(stored) : "",
             stored ? " as " : "", name);
    return text;
}
