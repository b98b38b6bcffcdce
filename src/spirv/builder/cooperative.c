/* Cooperative matrices, with plain and with tensor addressing. */
#include "spirv/builder/ir.h"
#include "spirv/tensor_addressing.h"

static bool check_coop_type(vkmat_builder *b, const char *op, vkmat_ir_type *type)
{
    if (vm_ir_check_type(b, op, type) && !vm_ir_is_coop(*type))
        vm_ir_invalid(b, "%s: needs a cooperative matrix, but got %s", op,
                      vm_ir_describe(*type).text);
    return vm_ir_ok(b);
}

static bool check_memory(vkmat_builder *b, const char *op, vkmat_value pointer,
                         vkmat_ir_order order, bool write)
{
    if (!vm_ir_check_access(b, op, pointer, write))
        return false;
    vm_ir_entry entry = vm_ir_get(b, pointer);
    if (!entry.index.id || entry.component.id || !vm_ir_is_plain(entry.type) ||
        entry.type.element == VKMAT_BOOL)
        vm_ir_invalid(b, "%s: the pointer must be to an element of an array of numbers or vectors",
                      op);
    if ((unsigned)order > VKMAT_IR_BY_COLUMNS)
        vm_ir_invalid(b, "%s: %d names no order", op, (int)order);
    return vm_ir_ok(b);
}

static bool check_load(vkmat_builder *b, const char *op, vkmat_ir_type *type, vkmat_value pointer,
                       vkmat_ir_order order)
{
    return check_coop_type(b, op, type) && check_memory(b, op, pointer, order, false);
}

static bool check_store(vkmat_builder *b, const char *op, vkmat_value matrix, vkmat_value pointer,
                        vkmat_ir_order order)
{
    vkmat_ir_type type = vkmat_ir_type_of(b, matrix);
    return vm_ir_check(b, op, matrix, VM_IR_VALUE) && check_coop_type(b, op, &type) &&
           check_memory(b, op, pointer, order, true);
}

/* Vulkan's alignment rule, which drivers do not check. Only a constant is known here. */
static bool check_stride(vkmat_builder *b, const char *op, vkmat_ir_type type, vkmat_value pointer,
                         vkmat_value stride, vkmat_ir_order order)
{
    if (!vm_ir_check_scalar(b, op, "the stride", stride, VKMAT_U32))
        return false;
    vkmat_ir_type unit = vkmat_ir_type_of(b, pointer);
    uint64_t bytes = vm_ir_get(b, stride).bits * unit.rows * vkmat_type_bits(unit.element) / 8;
    uint64_t line = (uint64_t)(order == VKMAT_IR_BY_ROWS ? type.columns : type.rows) *
                    vkmat_type_bits(type.element) / 8;
    uint64_t alignment = line < 16 ? line : 16;
    if (vm_ir_get(b, stride).constant && bytes % alignment)
        vm_ir_invalid(b, "%s: the stride is %llu bytes, and for %s must be a multiple of %u", op,
                      (unsigned long long)bytes, vm_ir_describe(type).text, (uint32_t)alignment);
    return vm_ir_ok(b);
}

static uint32_t layout_id(vkmat_builder *b, vkmat_ir_order order)
{
    return vm_ir_literal(b, order == VKMAT_IR_BY_ROWS ? SpvCooperativeMatrixLayoutRowMajorKHR
                                                      : SpvCooperativeMatrixLayoutColumnMajorKHR);
}

vkmat_value vkmat_ir_coop_load(vkmat_builder *b, vkmat_ir_type type, vkmat_value pointer,
                               vkmat_value stride, vkmat_ir_order order)
{
    if (!check_load(b, "CooperativeMatrixLoad", &type, pointer, order) ||
        !check_stride(b, "CooperativeMatrixLoad", type, pointer, stride, order))
        return VM_NO_VALUE;
    size_t start = b->sections[VM_IR_BODY].count;
    vkmat_value matrix =
        vm_ir_emit(b, SpvOpCooperativeMatrixLoadKHR, type,
                   VM_WORDS(vm_ir_id(b, pointer), layout_id(b, order), vm_ir_id(b, stride)));
    vm_ir_add_memory_operands(b, start, pointer, false);
    return matrix;
}

void vkmat_ir_coop_store(vkmat_builder *b, vkmat_value matrix, vkmat_value pointer,
                         vkmat_value stride, vkmat_ir_order order)
{
    if (!check_store(b, "CooperativeMatrixStore", matrix, pointer, order) ||
        !check_stride(b, "CooperativeMatrixStore", vkmat_ir_type_of(b, matrix), pointer, stride,
                      order))
        return;
    if (vm_ir_get(b, stride).constant && vm_ir_get(b, stride).bits == 0) {
        vm_ir_invalid(b, "CooperativeMatrixStore: only a load may have a stride of 0");
        return;
    }
    size_t start = b->sections[VM_IR_BODY].count;
    vm_ir_put(b, VM_IR_BODY, SpvOpCooperativeMatrixStoreKHR,
              VM_WORDS(vm_ir_id(b, pointer), vm_ir_id(b, matrix), layout_id(b, order),
                       vm_ir_id(b, stride)));
    vm_ir_add_memory_operands(b, start, pointer, false);
}

/* NULL for a legal multiply-add. */
static const char *broken_rule(vkmat_ir_type left, vkmat_ir_type right, vkmat_ir_type addend,
                               bool saturate)
{
    if (left.form != VKMAT_IR_COOP_A || right.form != VKMAT_IR_COOP_B ||
        addend.form != VKMAT_IR_COOP_ACCUMULATOR)
        return "they must be a cooperative A, B and accumulator";
    if (left.columns != right.rows)
        return "A needs as many columns as B has rows";
    if (addend.rows != left.rows || addend.columns != right.columns)
        return "the accumulator needs A's rows and B's columns";
    if (left.scope != right.scope || left.scope != addend.scope)
        return "the scopes must be the same";
    bool floats = vkmat_type_is_float(addend.element);
    if (vkmat_type_is_float(left.element) != floats || vkmat_type_is_float(right.element) != floats)
        return "they must be all floats or all integers";
    return saturate && floats ? "only integers saturate" : NULL;
}

static uint32_t if_signed(vkmat_ir_type type, uint32_t mask)
{
    return vm_type_is_integer(type.element) && vm_type(type.element)->is_signed ? mask : 0;
}

vkmat_value vkmat_ir_coop_multiply_add(vkmat_builder *b, vkmat_value left, vkmat_value right,
                                       vkmat_value addend, bool saturate)
{
    if (!vm_ir_check_values(b, "CooperativeMatrixMulAdd", VM_VALUES(left, right, addend)))
        return VM_NO_VALUE;
    vkmat_ir_type x = vkmat_ir_type_of(b, left);
    vkmat_ir_type y = vkmat_ir_type_of(b, right);
    vkmat_ir_type sum = vkmat_ir_type_of(b, addend);
    const char *broken = broken_rule(x, y, sum, saturate);
    if (broken)
        return vm_ir_invalid(b, "CooperativeMatrixMulAdd: %s times %s plus %s: %s",
                             vm_ir_describe(x).text, vm_ir_describe(y).text,
                             vm_ir_describe(sum).text, broken);
    uint32_t flags =
        if_signed(x, SpvCooperativeMatrixOperandsMatrixASignedComponentsKHRMask) |
        if_signed(y, SpvCooperativeMatrixOperandsMatrixBSignedComponentsKHRMask) |
        if_signed(sum, SpvCooperativeMatrixOperandsMatrixCSignedComponentsKHRMask |
                           SpvCooperativeMatrixOperandsMatrixResultSignedComponentsKHRMask) |
        (saturate ? SpvCooperativeMatrixOperandsSaturatingAccumulationKHRMask : 0);
    const uint32_t words[] = {vm_ir_id(b, left), vm_ir_id(b, right), vm_ir_id(b, addend), flags};
    return vm_ir_emit(b, SpvOpCooperativeMatrixMulAddKHR, sum, words, flags ? 4 : 3);
}

vkmat_value vkmat_ir_coop_length(vkmat_builder *b, vkmat_ir_type type)
{
    if (!check_coop_type(b, "CooperativeMatrixLength", &type))
        return VM_NO_VALUE;
    return vm_ir_emit(b, SpvOpCooperativeMatrixLengthKHR, vkmat_ir_scalar(VKMAT_U32),
                      VM_WORDS(vm_ir_type_id(b, type)));
}

/* ---- Tensor addressing ---- */

static bool check_tile(vkmat_builder *b, const char *op, const vm_tensor_tile *tile)
{
    const vkmat_value sizes[] = {tile->lines, tile->line_length, tile->line_stride,
                                 tile->first_line, tile->first_in_line};
    for (size_t i = 0; i < VM_COUNT(sizes); i++)
        vm_ir_check_scalar(b, op, "each size and position", sizes[i], VKMAT_U32);
    vm_ir_need(b, SpvCapabilityCooperativeMatrixTensorAddressingNV);
    vm_ir_need(b, SpvCapabilityTensorAddressingNV);
    return vm_ir_need_version(b, "tensor addressing", VKMAT_SPIRV(1, 6));
}

static uint32_t slice_tensor(vkmat_builder *b, vkmat_ir_type matrix, const vm_tensor_tile *tile)
{
    bool by_rows = tile->order == VKMAT_IR_BY_ROWS;
    uint32_t lines = vm_ir_literal(b, by_rows ? matrix.rows : matrix.columns);
    uint32_t length = vm_ir_literal(b, by_rows ? matrix.columns : matrix.rows);
    uint32_t clamp =
        vm_ir_literal(b, tile->clamp ? SpvTensorClampModeConstant : SpvTensorClampModeUndefined);
    uint32_t type = vm_ir_declare(b, SpvOpTypeTensorLayoutNV, VM_WORDS(vm_ir_literal(b, 2), clamp));
    uint32_t layout = vm_ir_emit_id(b, SpvOpCreateTensorLayoutNV, type, NULL, 0);
    layout =
        vm_ir_emit_id(b, SpvOpTensorLayoutSetDimensionNV, type,
                      VM_WORDS(layout, vm_ir_id(b, tile->lines), vm_ir_id(b, tile->line_length)));
    layout = vm_ir_emit_id(b, SpvOpTensorLayoutSetStrideNV, type,
                           VM_WORDS(layout, vm_ir_id(b, tile->line_stride), vm_ir_literal(b, 1)));
    return vm_ir_emit_id(b, SpvOpTensorLayoutSliceNV, type,
                         VM_WORDS(layout, vm_ir_id(b, tile->first_line), lines,
                                  vm_ir_id(b, tile->first_in_line), length));
}

/* 0 where lines are rows and no view is needed. */
static uint32_t transposing_view(vkmat_builder *b, const vm_tensor_tile *tile)
{
    if (tile->order == VKMAT_IR_BY_ROWS)
        return 0;
    uint32_t rank = vm_ir_literal(b, 2);
    uint32_t has_dimensions = vm_ir_id(b, vm_ir_constant(b, vkmat_ir_scalar(VKMAT_BOOL), 0));
    uint32_t one = vm_ir_literal(b, 1);
    uint32_t type = vm_ir_declare(b, SpvOpTypeTensorViewNV,
                                  VM_WORDS(rank, has_dimensions, one, vm_ir_literal(b, 0)));
    return vm_ir_emit_id(b, SpvOpCreateTensorViewNV, type, NULL, 0);
}

static void add_tensor_operands(vkmat_builder *b, size_t start, vkmat_value pointer, uint32_t view)
{
    vm_ir_add_memory_operands(b, start, pointer, true);
    if (view)
        vm_ir_extend(b, VM_IR_BODY, start,
                     VM_WORDS(SpvTensorAddressingOperandsTensorViewMask, view));
    else
        vm_ir_extend(b, VM_IR_BODY, start, VM_WORDS(SpvTensorAddressingOperandsMaskNone));
}

vkmat_value vm_ir_load_tensor(vkmat_builder *b, vkmat_ir_type type, const vm_tensor_tile *tile)
{
    const char *op = "CooperativeMatrixLoadTensor";
    if (!check_load(b, op, &type, tile->pointer, tile->order) || !check_tile(b, op, tile))
        return VM_NO_VALUE;
    uint32_t layout = slice_tensor(b, type, tile);
    uint32_t view = transposing_view(b, tile);
    uint32_t outside_view = vm_ir_id(b, vm_ir_constant(b, type, 0));
    size_t start = b->sections[VM_IR_BODY].count;
    vkmat_value matrix = vm_ir_emit(b, SpvOpCooperativeMatrixLoadTensorNV, type,
                                    VM_WORDS(vm_ir_id(b, tile->pointer), outside_view, layout));
    add_tensor_operands(b, start, tile->pointer, view);
    return matrix;
}

void vm_ir_store_tensor(vkmat_builder *b, vkmat_value matrix, const vm_tensor_tile *tile)
{
    const char *op = "CooperativeMatrixStoreTensor";
    if (!check_store(b, op, matrix, tile->pointer, tile->order) || !check_tile(b, op, tile))
        return;
    uint32_t layout = slice_tensor(b, vkmat_ir_type_of(b, matrix), tile);
    uint32_t view = transposing_view(b, tile);
    size_t start = b->sections[VM_IR_BODY].count;
    vm_ir_put(b, VM_IR_BODY, SpvOpCooperativeMatrixStoreTensorNV,
              VM_WORDS(vm_ir_id(b, tile->pointer), vm_ir_id(b, matrix), layout));
    add_tensor_operands(b, start, tile->pointer, view);
}
