#include "matrices.h"

#include "ref/gemm.h"
#include "ref/number.h"
#include "tensor/view.h"

#include <stdlib.h>

typedef struct block {
    struct block *next;
    double data[];
} block;

static block *blocks;

static vkmat_view with_memory(vkmat_view view)
{
    uint64_t bytes = 0;
    assert_ok(vkmat_view_dense_size(&view, &bytes));
    block *fresh = calloc(1, sizeof *fresh + bytes);
    assert_non_null(fresh);
    fresh->next = blocks;
    blocks = fresh;
    view.host = fresh->data;
    return view;
}

int release_matrices(void **state)
{
    (void)state;
    while (blocks) {
        block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
    return 0;
}

vkmat_view zeros(vkmat_type type, int64_t rows, int64_t columns)
{
    return with_memory(vkmat_host_matrix(NULL, type, rows, columns));
}

vkmat_view batch_of_zeros(vkmat_type type, int64_t batch, int64_t rows, int64_t columns)
{
    return with_memory(vkmat_host_array(NULL, type, 3, (int64_t[]){batch, rows, columns}));
}

vkmat_view matrix_of(vkmat_type type, int64_t rows, int64_t columns, const double *values)
{
    return converted(vkmat_host_matrix(values, VKMAT_F64, rows, columns), type);
}

vkmat_view converted(vkmat_view view, vkmat_type type)
{
    vkmat_view copy = with_memory(vkmat_host_array(NULL, type, view.rank, view.shape));
    assert_ok(vkmat_convert(&view, &copy));
    return copy;
}

vkmat_view randomised(vkmat_view view, double size, uint64_t *seed)
{
    for (int64_t i = 0; i < vm_view_count(&view); i++)
        if (vkmat_type_is_float(view.type))
            set_value(view, i, size * random_real(seed));
        else
            vm_element_set_bits(&view, vm_view_offset_at(&view, i), random_bits(seed));
    return view;
}

double value_at(vkmat_view view, int64_t position)
{
    return vm_ref_decode(view.type, vm_element_bits(&view, vm_view_offset_at(&view, position)));
}

void set_value(vkmat_view view, int64_t position, double value)
{
    vm_element_set_bits(&view, vm_view_offset_at(&view, position),
                        vm_ref_encode(view.type, value, VKMAT_ROUND_TO_NEAREST_EVEN, false));
}

void run_reference(const vkmat_gemm_args *args)
{
    vm_gemm_spec spec;
    assert_ok(vm_gemm_resolve(args, &spec));
    assert_ok(vm_ref_gemm(&spec));
}

vkmat_report check_sampled(const vkmat_gemm_args *args, int64_t period, uint32_t seed)
{
    vm_gemm_spec spec;
    assert_ok(vm_gemm_resolve(args, &spec));
    vkmat_check_options options = VKMAT_CHECK_OPTIONS(.seed = seed);
    vkmat_report report = VKMAT_REPORT();
    assert_ok(vm_ref_gemm_check_sampled(&spec, &options, period, &report));
    return report;
}
