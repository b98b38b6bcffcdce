/* The scales and zero points of vkmat-run gemm. */
#include "gemm_problem.h"

#include <float.h>
#include <math.h>

static bool broadcasts(int64_t extent, int64_t length, uint32_t block)
{
    return extent == 1 || (block && extent == (length + block - 1) / block);
}

/* Whether the scales are M x blocks for A, or blocks x N for B. */
static bool fits(const gemm_problem *problem, bool is_b, const vkmat_view *scale)
{
    const gemm_settings *settings = problem->settings;
    vkmat_view values = values_of(problem, is_b);
    uint32_t lines = is_b && settings->scale_block_n ? settings->scale_block_n : 1;
    return broadcasts(scale->shape[scale->rank - 2], values.shape[values.rank - 2],
                      is_b ? settings->scale_block : lines) &&
           broadcasts(scale->shape[scale->rank - 1], values.shape[values.rank - 1],
                      is_b ? lines : settings->scale_block);
}

/* The scales of a factor that is stored transposed are often stored so too. Their shape tells,
 * unless it fits both ways. */
static void orient(const gemm_problem *problem, const char *operand, bool is_b, vkmat_view *scale)
{
    const gemm_settings *settings = problem->settings;
    vkmat_view swapped = vkmat_transposed(*scale);
    if (scale->rank < 2)
        return;
    if (is_b ? settings->trans_b_scale : settings->trans_a_scale) {
        *scale = swapped;
        return;
    }
    bool is_single = scale->shape[scale->rank - 1] == 1 && scale->shape[scale->rank - 2] == 1;
    if (!(is_b ? settings->trans_b : settings->trans_a) || is_single ||
        (is_b ? problem->b : problem->a).rank < 2 || !fits(problem, is_b, &swapped))
        return;
    const char *const layouts[] = {"[M, blocks]", "[blocks, M]", "[blocks, N]", "[N, blocks]"};
    const char *plain = layouts[is_b ? 2 : 0], *like_factor = layouts[is_b ? 3 : 1];
    const char *flag = is_b ? "--trans-b-scale" : "--trans-a-scale";
    if (fits(problem, is_b, scale)) {
        notice("%s is %s, and is read as %s; if it is %s, stored like %c, add %s", operand,
               shape_text(scale).chars, plain, like_factor, "AB"[is_b], flag);
        return;
    }
    notice("%s is %s, and is read as %s, stored like %c; %s says so", operand,
           shape_text(scale).chars, like_factor, "AB"[is_b], flag);
    *scale = swapped;
}

static outcome load_scale(gemm_problem *problem, const char *operand, bool is_b, vkmat_view *scale)
{
    optional_number number;
    if (!operand)
        return SUCCESS;
    const gemm_settings *settings = problem->settings;
    vkmat_type type = float_type_of(problem);
    if (parse_number(operand, &number) == SUCCESS) {
        double size = fabs(number.value);
        if (type == VKMAT_F32 && isfinite(size) && size != 0 && (size > FLT_MAX || size < FLT_MIN))
            return bad_input("the scale %s is outside the range of f32; add --acc f64", operand);
        TRY(operand_allocate(problem->session, &(vkmat_view){.type = VKMAT_F64}, scale));
        *(double *)scale->host = number.value;
        TRY(operand_convert(problem->session, type, scale));
    } else {
        /* Without blocks, a row and a column of text can mean only one thing. */
        unsigned how = settings->scale_block ? 0 : READ_VECTOR;
        TRY(operand_read(problem->session, operand, type, how, scale));
    }
    if ((is_b ? settings->b_packing : settings->a_packing) == PACKED_MXFP4 &&
        scale->type == VKMAT_U8)
        scale->type = VKMAT_E8M0;
    orient(problem, operand, is_b, scale);
    if (scale->rank == 1 && (is_b ? problem->b : problem->a).rank > 1) /* one for each line */
        *scale = is_b ? vkmat_host_matrix(scale->host, scale->type, 1, scale->shape[0])
                      : vkmat_host_matrix(scale->host, scale->type, scale->shape[0], 1);
    return SUCCESS;
}

/* Whole numbers become i8 or u8, which keeps the factor exact on the matrix units. NumPy's integers
 * are 64 bits wide unless it is told otherwise. */
static outcome load_zero(gemm_problem *problem, const char *operand, bool is_b, vkmat_view *zero)
{
    TRY(load_scale(problem, operand, is_b, zero));
    bool is_packed = is_b && problem->args.b_packing && vkmat_type_bits(zero->type) == 32 &&
                     !vkmat_type_is_float(zero->type);
    if (vkmat_type_bits(zero->type) <= 8 || is_packed)
        return SUCCESS;
    double least = 0, most = 0;
    for (uint64_t i = 0; i < array_count(zero); i++) {
        double value = array_value(zero, i);
        if (value != trunc(value))
            return SUCCESS;
        least = fmin(least, value);
        most = fmax(most, value);
    }
    if (least >= 0 && most <= UINT8_MAX)
        return operand_convert(problem->session, most < 16 ? VKMAT_U4 : VKMAT_U8, zero);
    return least >= INT8_MIN && most <= INT8_MAX ? operand_convert(problem->session, VKMAT_I8, zero)
                                                 : SUCCESS;
}

outcome load_scales(gemm_problem *problem)
{
    const gemm_settings *settings = problem->settings;
    vkmat_gemm_args *args = &problem->args;
    TRY(load_scale(problem, settings->a_scale, false, &args->a_scale));
    TRY(load_scale(problem, settings->b_scale, true, &args->b_scale));
    TRY(load_zero(problem, settings->a_zero, false, &args->a_zero));
    return load_zero(problem, settings->b_zero, true, &args->b_zero);
}
