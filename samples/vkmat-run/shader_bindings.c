#include "shader_bindings.h"

#include "operand.h"
#include "report.h"
#include "shader_members.h"
#include "shader_remarks.h"
#include "shader_slots.h"

#include <inttypes.h>
#include <string.h>

#define RAW "raw:"

typedef member_setter binder;

static bool is_64_bit_integer(vkmat_type type)
{
    return type == VKMAT_I64 || type == VKMAT_U64;
}

/* The results come back in the slot's array, so its type must not round them. */
static vkmat_type type_for_results(const shader_slot *slot)
{
    vkmat_type given = slot->array.type;
    if (!slot->written || slot->optional)
        return given;
    if (!slot->type)
        return is_64_bit_integer(given) ? given : VKMAT_F64;
    if (!vkmat_type_is_float(slot->type)) /* its words may hold the array's bits */
        return given == VKMAT_BOOL ? slot->type : given;
    bool is_wider = vkmat_type_bits(given) > vkmat_type_bits(slot->type);
    return is_wider && vkmat_type_is_float(given) ? given : slot->type;
}

/* A shader has no complex numbers, so a slot's array has a last axis for their two parts. */
static outcome view_as_pairs(vkmat_view *array)
{
    if (!type_is_complex(array->type))
        return SUCCESS;
    if (array->rank == VKMAT_MAX_RANK)
        return bad_input("a complex array of %d axes leaves none for its two parts",
                         VKMAT_MAX_RANK);
    array->shape[array->rank] = 2;
    *array =
        vkmat_host_array(array->host, vkmat_type_real(array->type), array->rank + 1, array->shape);
    return SUCCESS;
}

/* ---- raw: ---- */

static bool take_raw_prefix(assignment *given)
{
    bool is_raw = strncmp(given->value, RAW, strlen(RAW)) == 0;
    given->value += is_raw ? strlen(RAW) : 0;
    return is_raw;
}

/* The bytes of `array`, in the type and shape of `like`. */
static vkmat_view reinterpreted(const vkmat_view *array, const vkmat_view *like)
{
    return vkmat_host_array(array->host, like->type, like->rank, like->shape);
}

/* As many elements of `type` as fit in the array's bytes. */
static vkmat_view recast(const vkmat_view *array, vkmat_type type)
{
    if (vkmat_type_bits(type) == vkmat_type_bits(array->type))
        return vkmat_host_array(array->host, type, array->rank, array->shape);
    int64_t count = (int64_t)(array_bytes(array) * 8 / vkmat_type_bits(type));
    return vkmat_host_array(array->host, type, 1, &count);
}

/* A check judges floats by their values, and so cannot take a result as single bytes. */
static void widen_bytes(shader_slot *slot)
{
    vkmat_view wide = recast(&slot->array, slot->type ? slot->type : VKMAT_U32);
    if (slot->written && slot->array.type == VKMAT_U8 &&
        array_bytes(&wide) == array_bytes(&slot->array))
        slot->array = wide;
}

/* An --in that was given as values is packed now, so that from here on there are only bytes. */
static outcome make_raw(const binder *b, shader_slot *slot)
{
    if (!slot->raw && slot->array.type) {
        uint32_t binding = 0;
        uint64_t size = 0;
        const vkmat_view values = slot->array;
        TRY(slot_binding(b->data, slot, &binding));
        TRY_LIBRARY(vkmat_module_packed_size(b->data->module, slot->set, binding, &values, &size));
        remark_on_packing(b->data, slot, size);
        vkmat_view like = vkmat_host_array(NULL, VKMAT_U8, 1, &(int64_t){(int64_t)size});
        TRY(operand_allocate(b->session, &like, &slot->array));
        TRY_LIBRARY(vkmat_module_pack(b->data->module, slot->set, binding, &values,
                                      slot->array.host, size));
        widen_bytes(slot);
        slot->given = slot->array;
    }
    slot->raw = true;
    return SUCCESS;
}

static outcome check_same_bytes(const shader_slot *slot, const vkmat_view *view)
{
    uint64_t bytes = 0;
    TRY(array_size(view, &bytes));
    if (bytes != array_bytes(&slot->array))
        return bad_input("%s of %s takes %" PRIu64 " bytes, but binding %s already has %" PRIu64,
                         shape_text(view).chars, vkmat_type_name(view->type), bytes,
                         slot->key.chars, array_bytes(&slot->array));
    return SUCCESS;
}

/* ---- The options ---- */

static outcome take_input(binder *b, assignment given)
{
    shader_slot *slot = NULL;
    TRY(slot_named(b->data, given.name, &slot));
    if (!slot) {
        notice("the shader does not use %s, so its --in is ignored", given.name);
        return SUCCESS;
    }
    if (slot->array.type)
        return bad_input("binding %s already has an --in", slot->key.chars);
    slot->raw = take_raw_prefix(&given);
    TRY((slot->raw ? shader_bytes : shader_values)(b->session, given.value, slot->type,
                                                   &slot->array));
    if (type_is_complex(slot->array.type) && !slot->raw)
        notice("binding %s takes each complex number as two values, the real part first",
               slot->key.chars);
    TRY(view_as_pairs(&slot->array));
    slot->given = slot->array;
    if (slot->raw) {
        widen_bytes(slot);
        return SUCCESS;
    }
    slot_choose_view(b->data, slot, &slot->array);
    TRY(operand_convert(b->session, type_for_results(slot), &slot->array));
    return remark_on_overflow(given.value, &slot->given, &slot->array);
}

static outcome find_result(const binder *b, const char *name, shader_slot **slot)
{
    TRY(slot_named(b->data, name, slot));
    if (!*slot || (!(*slot)->written && !(*slot)->array.type))
        return bad_input("the shader never writes to that binding");
    return SUCCESS;
}

/* Makes `view` the slot's array if it has none, and otherwise checks that they have one size. */
static outcome settle_array(const binder *b, shader_slot *slot, const vkmat_view *view)
{
    if (!slot->array.type) {
        slot_choose_view(b->data, slot, view);
        return operand_allocate(b->session, view, &slot->array);
    }
    uint64_t bytes = 0;
    TRY(array_size(view, &bytes));
    if (array_count(view) != array_count(&slot->array))
        return bad_input("this is %s, but binding %s is already %s", shape_text(view).chars,
                         slot->key.chars, shape_text(&slot->array).chars);
    return SUCCESS;
}

/* FILE[:SHAPE][:TYPE], from the right, since a file's name may have colons of its own. */
static void split_output(char *text, vkmat_view *like, bool *has_shape, bool *has_type)
{
    char *colon = strrchr(text, ':');
    vkmat_type type = VKMAT_TYPE_DEFAULT;
    *has_type = colon && vkmat_type_parse(colon + 1, &type) == VKMAT_OK;
    if (*has_type) {
        like->type = type;
        *colon = '\0';
        colon = strrchr(text, ':');
    }
    vkmat_view shaped = *like;
    *has_shape = colon && shape_parse(colon + 1, &shaped) == SUCCESS;
    if (*has_shape) {
        *like = shaped;
        *colon = '\0';
    }
}

/* The type that an --out names is also the one in which the bytes are checked. */
static outcome settle_raw_output(shader_slot *slot, bool has_shape, bool has_type, vkmat_view *like)
{
    if (!has_shape)
        *like = recast(&slot->given, like->type);
    TRY(check_same_bytes(slot, like));
    if (has_type) {
        slot->array = reinterpreted(&slot->array, like);
        TRY(view_as_pairs(&slot->array));
        widen_bytes(slot);
    }
    return SUCCESS;
}

/* The type and shape of an --out that gives neither. */
static vkmat_view default_output(const shader_slot *slot)
{
    if (slot->array.type)
        return slot->raw ? slot->given : slot->array;
    vkmat_view like = slot->expected;
    if (!slot->raw || !like.type || like.type == VKMAT_F64)
        like.type = slot->type ? slot->type : slot->raw ? VKMAT_U8 : VKMAT_F64;
    return like;
}

static outcome take_output(binder *b, assignment given)
{
    shader_slot *slot = NULL;
    TRY(find_result(b, given.name, &slot));
    if (slot->saved.type)
        return bad_input("binding %s already has an --out", slot->key.chars);
    if (take_raw_prefix(&given))
        TRY(make_raw(b, slot));
    vkmat_view like = default_output(slot);
    bool has_shape = false, has_type = false;
    split_output(given.value, &like, &has_shape, &has_type);
    if (!has_shape && !slot->array.type && !slot->expected.type)
        return bad_input("the binding has no --in, so this must be FILE:SHAPE[:TYPE], such as "
                         "out.npy:64x32:f32");
    if (!has_shape && !slot->raw && type_is_complex(like.type) &&
        (!like.rank || like.shape[--like.rank] != 2))
        return bad_input("the binding's last axis is not 2, so a complex result needs a shape");
    if (!slot->raw || !slot->array.type) {
        vkmat_view scalars = like;
        TRY(view_as_pairs(&scalars));
        TRY(settle_array(b, slot, &scalars));
        slot->given = slot->raw ? slot->array : slot->given;
    }
    if (slot->raw)
        TRY(settle_raw_output(slot, has_shape, has_type, &like));
    else /* the checks see the results before they are rounded for saving */
        TRY(operand_convert(b->session, type_for_results(slot), &slot->array));
    slot->saved = like;
    slot->path = *given.value && strcmp(given.value, "-") != 0 ? given.value : NULL;
    return slot->path ? operand_can_save(slot->path, &like) : SUCCESS;
}

static outcome take_expected(binder *b, assignment given)
{
    shader_slot *slot = NULL;
    TRY(find_result(b, given.name, &slot));
    if (slot->expected.type)
        return bad_input("binding %s already has an --expect", slot->key.chars);
    if (take_raw_prefix(&given)) {
        TRY(make_raw(b, slot));
        slot->expects_bytes = true;
        TRY(shader_bytes(b->session, given.value, slot->type, &slot->expected));
        return view_as_pairs(&slot->expected);
    }
    /* Text may have more digits than the block's type, and they count. */
    vkmat_type type = slot->array.type ? slot->array.type : slot->type;
    TRY(shader_values(b->session, given.value, is_64_bit_integer(type) ? type : VKMAT_F64,
                      &slot->expected));
    return view_as_pairs(&slot->expected);
}

/* Expected values of the buffer's size say what type its bytes have. Text is f64, and does not. */
static outcome settle_raw_expected(const binder *b, shader_slot *slot)
{
    const vkmat_view *expected = &slot->expected;
    if (!slot->array.type) {
        TRY(operand_allocate(b->session, expected, &slot->array));
        slot->given = slot->array;
    }
    if (slot->expects_bytes)
        TRY(in_option(check_same_bytes(slot, expected), "expect", slot->key.chars));
    if (slot->expects_bytes ||
        (expected->type != VKMAT_F64 && array_bytes(expected) == array_bytes(&slot->array)))
        slot->array = reinterpreted(&slot->array, expected);
    return SUCCESS;
}

static outcome settle_expected(const binder *b, shader_slot *slot)
{
    if (slot->raw)
        TRY(settle_raw_expected(b, slot));
    else if (!slot->array.type)
        slot_choose_view(b->data, slot, &slot->expected);
    vkmat_view like = slot->expected;
    bool packed = !vkmat_type_is_float(slot->type) &&
                  vkmat_type_bits(like.type) <= vkmat_type_bits(slot->type);
    if (slot->type && (!packed || like.type == VKMAT_F64))
        like.type = slot->type;
    TRY(in_option(settle_array(b, slot, &like), "expect", slot->key.chars));
    /* A table cannot have every shape, but two arrays that can must agree. */
    bool is_flat = like.rank < 2 || (like.rank == 2 && (like.shape[0] == 1 || like.shape[1] == 1));
    if (!is_flat && like.rank == slot->array.rank &&
        memcmp(like.shape, slot->array.shape, like.rank * sizeof *like.shape) != 0)
        return bad_input("--expect %s: this is %s, but the binding is %s", slot->key.chars,
                         shape_text(&like).chars, shape_text(&slot->array).chars);
    slot->expected = vkmat_host_array(slot->expected.host, slot->expected.type, slot->array.rank,
                                      slot->array.shape);
    return SUCCESS;
}

static outcome take_all(binder *b, const char *option, const text_list *list,
                        outcome (*take)(binder *, assignment))
{
    for (size_t i = 0; i < list->count; i++) {
        assignment given;
        TRY(in_option(assignment_parse(b->session, list->items[i], &given), option,
                      list->items[i]));
        TRY(in_option(take(b, given), option, list->items[i]));
    }
    return SUCCESS;
}

static bool needs_array(const shader_slot *slot)
{
    const vkmat_address *address = slot->address;
    return !slot->optional &&
           (!address || address->is_loaded || address->block->kind == VKMAT_BLOCK_PUSH);
}

/* What else than an --in would do. */
static const char *other_option(const shader_data *data, const shader_slot *slot)
{
    if (slot->written)
        return ", or --out with FILE:SHAPE:TYPE";
    return !slot->address && parameter_slot(data, slot->view) ? ", or --push for each member" : "";
}

static outcome check_complete(const binder *b, bool zero_push)
{
    static const char heading[] = "the shader uses these, and no option gives them:";
    set_failure_message(heading);
    for (uint32_t i = 0; i < b->data->slot_count; i++) {
        const shader_slot *slot = &b->data->slots[i];
        if (!slot->array.type && needs_array(slot))
            set_failure_message("%s\n- binding %s%s%s%s is missing: --in %s=OPERAND%s",
                                failure_message(), slot->key.chars, *slot->name ? " (" : "",
                                slot->name, *slot->name ? ")" : "", slot->key.chars,
                                other_option(b->data, slot));
    }
    if (!zero_push)
        members_list_missing(b);
    if (strcmp(failure_message(), heading) == 0)
        return SUCCESS;
    if (!session_only_compiles(b->session))
        return BAD_INPUT;
    return bad_input("%s\n`inspect FILE --stats` compiles a shader without them",
                     failure_message());
}

static outcome finish_slot(const shader_data *data, shader_slot *slot)
{
    uint64_t size = 0;
    TRY(slot_binding(data, slot, &slot->binding));
    TRY_LIBRARY(
        vkmat_module_packed_size(data->module, slot->set, slot->binding, &slot->array, &size));
    remark_on_packing(data, slot, size);
    slot->type = slot->raw ? slot->array.type : slot->type;
    return SUCCESS;
}

outcome shader_bind(tool_session *session, const vkmat_module *module,
                    const binding_settings *settings, shader_data *data)
{
    *data = (shader_data){module};
    data->push = session_allocate(session, vkmat_module_describe(module)->push_size);
    if (!data->push)
        return SYSTEM_FAILED;
    binder b = {session, data};
    TRY(slots_list(session, data));
    TRY(take_all(&b, "in", &settings->inputs, take_input));
    TRY(take_all(&b, "expect", &settings->expected, take_expected));
    TRY(take_all(&b, "out", &settings->outputs, take_output));
    TRY(take_all(&b, "push", &settings->push, member_set));
    shader_slot *end = data->slots + data->slot_count;
    for (shader_slot *slot = data->slots; slot < end; slot++)
        if (slot->expected.type)
            TRY(settle_expected(&b, slot));
    TRY(members_start_holders(&b));
    TRY(check_complete(&b, settings->zero_push));
    for (shader_slot *slot = data->slots; slot < end; slot++)
        if (slot->array.type)
            TRY(finish_slot(data, slot));
    return SUCCESS;
}

outcome slot_result(tool_session *session, const shader_slot *slot, vkmat_view *result)
{
    const vkmat_view *like = slot->saved.type ? &slot->saved
                             : slot->raw      ? &slot->given
                                              : &slot->array;
    *result = reinterpreted(&slot->array, like);
    if (slot->raw)
        return SUCCESS;
    vkmat_view scalars = *result;
    TRY(view_as_pairs(&scalars));
    scalars.type = slot->array.type;
    TRY(in_option(operand_convert(session, vkmat_type_real(like->type), &scalars), "out",
                  slot->key.chars));
    *result = reinterpreted(&scalars, like);
    return remark_on_overflow("--out", &slot->array, &scalars);
}
