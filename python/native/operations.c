/* Products, attention and the other operations. Each takes a dict of the fields of its C struct. */
#include "native.h"

typedef union any_args {
    vkmat_gemm_args gemm;
    vkmat_op_args op;
    vkmat_attention_args attention;
} any_args;

/* ---- The structs ---- */

typedef enum field_kind { INT32, INT64, REAL, REAL_POINTER, TEXT, VIEW, VIEWS } field_kind;

typedef struct field {
    const char *name;
    field_kind kind;
    size_t offset;
    size_t count_offset; /* of VIEWS */
} field;

/* The header decides how a field is read. What is left over are enums and 32-bit integers. */
// clang-format off
#define KIND_OF(member) _Generic(((any_args *)0)->member, \
    vkmat_view: VIEW, const vkmat_view *: VIEWS, const char *: TEXT, \
    const double *: REAL_POINTER, double: REAL, int64_t: INT64, uint32_t: INT32, int32_t: INT32)
#define GEMM(name) {#name, KIND_OF(gemm.name), offsetof(vkmat_gemm_args, name)}
#define OP(name) {#name, KIND_OF(op.name), offsetof(vkmat_op_args, name)}
#define ATTENTION(name) {#name, KIND_OF(attention.name), offsetof(vkmat_attention_args, name)}

static const field gemm_fields[] = {
    GEMM(a), GEMM(b), GEMM(c), GEMM(bias), GEMM(activation), GEMM(expression),
    {"with", VIEWS, offsetof(vkmat_gemm_args, with), offsetof(vkmat_gemm_args, with_count)},
    GEMM(alpha), GEMM(beta), GEMM(alpha_imaginary), GEMM(beta_imaginary),
    GEMM(a_format), GEMM(a_scale), GEMM(a_zero), GEMM(b_format), GEMM(b_scale), GEMM(b_zero),
    GEMM(scale_block), GEMM(scale_block_n), GEMM(b_packing),
    GEMM(a_structure), GEMM(b_structure), GEMM(d_structure),
    GEMM(compute), GEMM(accumulator), GEMM(saturate), GEMM(batch_invariant), GEMM(kernel),
    {0},
};

static const field op_fields[] = {
    OP(kind),
    {"inputs", VIEWS, offsetof(vkmat_op_args, inputs), offsetof(vkmat_op_args, input_count)},
    OP(expression), OP(axis), OP(rounding), OP(rmw), OP(cmpi), OP(epsilon), OP(format),
    {0},
};

static const field attention_fields[] = {
    ATTENTION(q), ATTENTION(k), ATTENTION(v), ATTENTION(mask), ATTENTION(scale), ATTENTION(causal),
    {0},
};
// clang-format on

static double count_of(const vkmat_view *view)
{
    double count = view->type != VKMAT_TYPE_DEFAULT;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        count *= (double)view->shape[axis];
    return count;
}

/* 1 for an axis that the view lacks. */
static double length_from_end(const vkmat_view *view, uint32_t place)
{
    return view->rank < place ? 1 : (double)view->shape[view->rank - place];
}

/* A's last axis may count bytes or words, which is near enough. */
static double gemm_products(const any_args *args)
{
    return count_of(&args->gemm.d) * length_from_end(&args->gemm.a, 1);
}

static double op_products(const any_args *args)
{
    (void)args;
    return 0;
}

static double attention_products(const any_args *args)
{
    const vkmat_attention_args *its = &args->attention;
    return (count_of(&its->q) + count_of(&its->output)) * length_from_end(&its->k, 2);
}

typedef struct family {
    const char *name;
    const field *fields;
    size_t size, output, workspace;
    double (*products)(const any_args *args);
    vkmat_status (*result)(const any_args *args, vkmat_view *output);
    vkmat_status (*plan)(vkmat_device *device, const any_args *args, vkmat_plan **plan);
    vkmat_status (*run)(vkmat_device *device, const any_args *args);
    vkmat_status (*check)(const any_args *args, const vkmat_check_options *how, vkmat_report *out);
} family;

#define DEFINE_FAMILY(NAME, OUTPUT)                                                                \
    static vkmat_status NAME##_result(const any_args *args, vkmat_view *output)                    \
    {                                                                                              \
        return vkmat_##NAME##_result(&args->NAME, output);                                         \
    }                                                                                              \
    static vkmat_status NAME##_plan(vkmat_device *device, const any_args *args, vkmat_plan **plan) \
    {                                                                                              \
        return vkmat_##NAME##_plan(device, &args->NAME, plan);                                     \
    }                                                                                              \
    static vkmat_status NAME##_run(vkmat_device *device, const any_args *args)                     \
    {                                                                                              \
        return vkmat_##NAME(device, &args->NAME);                                                  \
    }                                                                                              \
    static vkmat_status NAME##_check(const any_args *args, const vkmat_check_options *how,         \
                                     vkmat_report *report)                                         \
    {                                                                                              \
        return vkmat_##NAME##_check(&args->NAME, how, report);                                     \
    }                                                                                              \
    static const family NAME##_family = {#NAME,                                                    \
                                         NAME##_fields,                                            \
                                         sizeof(vkmat_##NAME##_args),                              \
                                         offsetof(vkmat_##NAME##_args, OUTPUT),                    \
                                         offsetof(vkmat_##NAME##_args, workspace),                 \
                                         NAME##_products,                                          \
                                         NAME##_result,                                            \
                                         NAME##_plan,                                              \
                                         NAME##_run,                                               \
                                         NAME##_check}

DEFINE_FAMILY(gemm, d);
DEFINE_FAMILY(op, output);
DEFINE_FAMILY(attention, output);

/* ---- Filling one ---- */

enum { MOST_FIELDS = COUNT(gemm_fields) };

/* It borrows from the dict, which the package's code does not share between threads. */
typedef struct call {
    const family *family;
    any_args args;
    device_object *device;
    view_object *output; /* NULL if the call is to make one */
    double reals[MOST_FIELDS];
    vkmat_view *list; /* of the struct's one VIEWS field */
    view_object **inputs;
    storage **memories;
    size_t input_count, memory_count;
    vkmat_report report;
} call;

static void *at(call *c, size_t offset)
{
    return (char *)&c->args + offset;
}

static void end_call(call *c)
{
    PyMem_Free(c->list);
    PyMem_Free(c->inputs);
    PyMem_Free(c->memories);
}

static bool reserve(call *c, size_t listed)
{
    c->list = PyMem_Calloc(listed, sizeof *c->list);
    c->inputs = PyMem_Calloc(listed + MOST_FIELDS, sizeof *c->inputs);
    c->memories = PyMem_Calloc(listed + MOST_FIELDS, sizeof *c->memories);
    return (c->list && c->inputs && c->memories) || PyErr_NoMemory();
}

static void read_view(call *c, PyObject *value, vkmat_view *view)
{
    if (!value || !Py_IS_TYPE(value, view_type)) {
        PyErr_SetString(PyExc_TypeError, "an operand must be a View");
        return;
    }
    view_object *input = c->inputs[c->input_count++] = (view_object *)value;
    if (input->memory)
        c->memories[c->memory_count++] = input->memory;
    *view = input->view;
}

static void read_text(PyObject *value, const char **text)
{
    (void)PyArg_Parse(value, "s", text);
}

static void read_int32(PyObject *value, void *place)
{
    int number = 0;
    if (PyArg_Parse(value, "i", &number))
        memcpy(place, &(int32_t){number}, sizeof(int32_t));
}

static bool read_field(call *c, const field *spec, PyObject *value)
{
    void *place = at(c, spec->offset);
    double *real = &c->reals[spec - c->family->fields];
    switch (spec->kind) {
    case INT32:
        read_int32(value, place);
        break;
    case INT64:
        *(int64_t *)place = PyLong_AsLongLong(value);
        break;
    case REAL:
        *(double *)place = PyFloat_AsDouble(value);
        break;
    case REAL_POINTER:
        *real = PyFloat_AsDouble(value);
        *(const double **)place = real;
        break;
    case TEXT:
        read_text(value, place);
        break;
    case VIEW:
        read_view(c, value, place);
        break;
    case VIEWS:
        for (Py_ssize_t i = 0; i < PyList_Size(value); i++)
            read_view(c, PyList_GetItem(value, i), &c->list[i]);
        *(const vkmat_view **)place = c->list;
        *(uint32_t *)at(c, spec->count_offset) = (uint32_t)PyList_Size(value);
        break;
    }
    return !PyErr_Occurred();
}

static const field *field_called(const family *kind, PyObject *key)
{
    const char *name = PyUnicode_AsUTF8AndSize(key, NULL);
    for (const field *spec = kind->fields; name && spec->name; spec++)
        if (strcmp(spec->name, name) == 0)
            return spec;
    PyErr_Format(PyExc_TypeError, "%s has no field %R", kind->name, key);
    return NULL;
}

/* A field that is None keeps its default. */
static bool read_fields(call *c, PyObject *fields)
{
    PyObject *key, *value;
    size_t listed = 0;
    for (Py_ssize_t place = 0; PyDict_Next(fields, &place, &key, &value);)
        listed += PyList_Check(value) ? (size_t)PyList_Size(value) : 0;
    if (!reserve(c, listed))
        return false;
    for (Py_ssize_t place = 0; PyDict_Next(fields, &place, &key, &value);) {
        if (value == Py_None)
            continue;
        const field *spec = field_called(c->family, key);
        if (!spec || !read_field(c, spec, value))
            return false;
    }
    return true;
}

/* The output is a view, or the type of one to be made. */
static bool read_output(call *c, PyObject *output)
{
    vkmat_view *view = at(c, c->family->output);
    if (!Py_IS_TYPE(output, view_type))
        return PyArg_Parse(output, "I", &view->type);
    c->output = (view_object *)output;
    *view = c->output->view;
    return true;
}

/* All four functions take the device, the family's name, its fields and the output. */
static PyObject *with_call(PyObject *arguments, PyObject *(*body)(call *c))
{
    static const family *const families[] = {&gemm_family, &op_family, &attention_family};
    call c = {0};
    const char *name;
    PyObject *fields, *output;
    if (!PyArg_ParseTuple(arguments, "O!sO!O", device_type, &c.device, &name, &PyDict_Type, &fields,
                          &output))
        return NULL;
    for (size_t i = 0; i < COUNT(families); i++)
        if (strcmp(families[i]->name, name) == 0)
            c.family = families[i];
    if (!c.family)
        return PyErr_Format(PyExc_ValueError, "there is no operation %s", name);
    *(size_t *)at(&c, 0) = c.family->size;
    PyObject *result = read_fields(&c, fields) && read_output(&c, output) ? body(&c) : NULL;
    end_call(&c);
    return result;
}

/* ---- Queueing ---- */

static double cost_of(call *c)
{
    const double products_in_an_access = 16;
    double elements = count_of(at(c, c->family->output));
    for (size_t i = 0; i < c->input_count; i++)
        elements += count_of(&c->inputs[i]->view);
    return c->family->products(&c->args) + products_in_an_access * (elements + 1);
}

static bool writes_whole_buffer(call *c)
{
    const vkmat_view *output = at(c, c->family->output);
    uint64_t bytes = 0;
    return !(c->family == &gemm_family && c->args.gemm.d_structure) &&
           vkmat_view_dense_size(output, &bytes) == VKMAT_OK &&
           bytes == vkmat_buffer_size(output->buffer);
}

static vkmat_status settle_output(call *c)
{
    vkmat_view result;
    vkmat_status status = c->family->result(&c->args, &result);
    if (status == VKMAT_OK)
        *(vkmat_view *)at(c, c->family->output) = result;
    return status;
}

static vkmat_status make_plan(call *c, vkmat_plan **plan)
{
    work_queue *queue = c->device->queue;
    vkmat_view *output = at(c, c->family->output);
    vkmat_status status = VKMAT_OK;
    if (!c->output && ((status = settle_output(c)) || (status = allocate_view(c->device, output))))
        return status;
    *(vkmat_workspace **)at(c, c->family->workspace) = work_queue_workspace(queue);
    status = c->family->plan(work_queue_device(queue), &c->args, plan);
    if (status && !c->output)
        vkmat_buffer_destroy(output->buffer);
    return status;
}

static PyObject *enqueue(call *c)
{
    work_queue *queue = c->device->queue;
    if (c->output && !c->output->memory)
        return PyErr_Format(PyExc_ValueError, "queued work cannot write to host memory");
    if (!device_wait(c->device, work_queue_backlog(queue)))
        return NULL;
    vkmat_plan *plan = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    vkmat_status status = make_plan(c, &plan);
    PyEval_RestoreThread(thread);
    if (status)
        return RAISE(status);
    view_object *output = c->output ? (view_object *)Py_NewRef(&c->output->base)
                                    : view_of_new_buffer(c->device, at(c, c->family->output));
    if (!output) {
        vkmat_plan_destroy(plan);
        return NULL;
    }
    status =
        work_queue_add(queue, &(job_order){plan, cost_of(c), output->memory, writes_whole_buffer(c),
                                           c->memories, c->memory_count});
    if (status)
        Py_CLEAR(output);
    return status ? RAISE(status) : output;
}

PyObject *operation_enqueue(PyObject *module, PyObject *arguments)
{
    (void)module;
    return with_call(arguments, enqueue);
}

static PyObject *describe_result(call *c)
{
    vkmat_status status = settle_output(c);
    const vkmat_view *result = at(c, c->family->output);
    return status ? RAISE(status)
                  : Py_BuildValue("IN", result->type, tuple_of(result->shape, result->rank));
}

PyObject *operation_result(PyObject *module, PyObject *arguments)
{
    (void)module;
    return with_call(arguments, describe_result);
}

/* ---- Calls that wait ---- */

static vkmat_status run_now(void *context)
{
    const call *c = context;
    return c->family->run(work_queue_device(c->device->queue), &c->args);
}

static PyObject *run(call *c)
{
    for (size_t i = 0; i < c->input_count; i++)
        if (!view_wait(c->inputs[i]))
            return NULL;
    return call_interruptibly(run_now, c) ? Py_NewRef(Py_None) : NULL;
}

PyObject *operation_run(PyObject *module, PyObject *arguments)
{
    (void)module;
    return with_call(arguments, run);
}

static vkmat_status check_now(void *context)
{
    call *c = context;
    vkmat_check_options how = VKMAT_CHECK_OPTIONS(.progress = watching_progress());
    c->report = (vkmat_report)VKMAT_REPORT();
    return c->family->check(&c->args, &how, &c->report);
}

static PyObject *check(call *c)
{
    if (!call_interruptibly(check_now, c))
        return NULL;
    char *text = NULL;
    vkmat_status status = vkmat_report_describe(&c->report, &text);
    PyObject *result = status ? RAISE(status) : Py_BuildValue("Is", c->report.verdict, text);
    vkmat_free(text);
    return result;
}

PyObject *operation_check(PyObject *module, PyObject *arguments)
{
    (void)module;
    return with_call(arguments, check);
}
