#include "native.h"

static PyObject *device_error;

static PyObject *exception_for(vkmat_status status)
{
    switch (status) {
    case VKMAT_ERROR_INVALID:
        return PyExc_ValueError;
    case VKMAT_ERROR_UNSUPPORTED:
        return PyExc_NotImplementedError;
    case VKMAT_ERROR_MEMORY:
        return PyExc_MemoryError;
    case VKMAT_ERROR_IO:
        return PyExc_OSError;
    case VKMAT_ERROR_DEVICE:
    case VKMAT_ERROR_DEVICE_LOST:
        return device_error;
    default:
        return PyExc_RuntimeError;
    }
}

/* "%s" replaces what is not UTF-8, such as a character that was cut short. */
void *raise_failure(vkmat_status status, const char *message)
{
    return PyErr_Format(exception_for(status), "%s", message);
}

/* The only bad input that is found while a plan runs is an index. */
void *raise_queued_failure(const failure *fault)
{
    return fault->status == VKMAT_ERROR_INVALID
               ? PyErr_Format(PyExc_IndexError, "%s", fault->message)
               : raise_failure(fault->status, fault->message);
}

void free_object(PyObject *object)
{
    PyObject *type = (PyObject *)Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

static PyObject *parse_type(PyObject *module, PyObject *text)
{
    (void)module;
    const char *name;
    vkmat_type type;
    if (!PyArg_Parse(text, "s", &name))
        return NULL;
    vkmat_status status = vkmat_type_parse(name, &type);
    return status ? RAISE(status) : Py_BuildValue("II", type, vkmat_type_bits(type));
}

static PyObject *parse_format(PyObject *module, PyObject *text)
{
    (void)module;
    const char *name;
    vkmat_format format;
    vkmat_format_info info = VKMAT_FORMAT_INFO();
    if (!PyArg_Parse(text, "s", &name))
        return NULL;
    vkmat_status status = vkmat_format_parse(name, &format);
    if (status || (status = vkmat_format_describe(format, &info)))
        return RAISE(status);
    return Py_BuildValue("III", format, info.block_length, info.block_bytes);
}

// clang-format off
#define NAMED(name) {#name, VKMAT_##name}
static const struct {
    const char *name;
    long value;
} constants[] = {
    NAMED(OP_COPY), NAMED(OP_CAST), NAMED(OP_CONCAT), NAMED(OP_CMPI), NAMED(OP_REDUCE),
    NAMED(OP_SCATTER), NAMED(OP_GATHER), NAMED(OP_MAP), NAMED(OP_SOFTMAX), NAMED(OP_RMS_NORM),
    NAMED(OP_LAYER_NORM), NAMED(OP_ARGMAX),
    NAMED(RMW_ASSIGN), NAMED(RMW_ADDF), NAMED(RMW_ADDI), NAMED(RMW_MAXIMUMF), NAMED(RMW_MAXS),
    NAMED(RMW_ANDI), NAMED(RMW_ORI), NAMED(RMW_XORI), NAMED(RMW_MULI), NAMED(ROUND_TOWARD_ZERO),
    NAMED(RMW_MAXU), NAMED(RMW_MINIMUMF), NAMED(RMW_MINS), NAMED(RMW_MINU),
    NAMED(CMPI_EQ), NAMED(CMPI_NE), NAMED(CMPI_SLT), NAMED(CMPI_SLE), NAMED(CMPI_SGT),
    NAMED(CMPI_SGE), NAMED(CMPI_ULT), NAMED(CMPI_ULE), NAMED(CMPI_UGT), NAMED(CMPI_UGE),
    NAMED(ACTIVATION_RELU), NAMED(ACTIVATION_GELU), NAMED(ACTIVATION_SILU),
    NAMED(PACKING_GPTQ), NAMED(PACKING_GPTQ_V2), NAMED(PACKING_AWQ),
    NAMED(LOWER), NAMED(UPPER), NAMED(SYMMETRIC), NAMED(HERMITIAN), NAMED(UNIT_DIAGONAL),
    NAMED(CONJUGATE), NAMED(INVERSE), NAMED(RANK_2K),
    NAMED(VERDICT_FAILED), NAMED(VERDICT_INCONCLUSIVE),
};
// clang-format on

static PyMethodDef functions[] = {
    {"parse_type", parse_type, METH_O},
    {"parse_format", parse_format, METH_O},
    {"result", operation_result, METH_VARARGS},
    {"enqueue", operation_enqueue, METH_VARARGS},
    {"run", operation_run, METH_VARARGS},
    {"check", operation_check, METH_VARARGS},
    {"adopt_all_devices", adopt_all_devices, METH_NOARGS},
    {0},
};

static bool add_constants(PyObject *module)
{
    PyObject *named = PyDict_New();
    bool added = named && !PyModule_AddObjectRef(module, "constants", named);
    for (size_t i = 0; added && i < COUNT(constants); i++) {
        PyObject *value = PyLong_FromLong(constants[i].value);
        added = value && !PyDict_SetItemString(named, constants[i].name, value);
        Py_XDECREF(value);
    }
    Py_XDECREF(named);
    return added && !PyModule_AddStringConstant(module, "version", vkmat_version());
}

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
    *type = (PyTypeObject *)PyType_FromSpec(spec);
    return *type && !PyModule_AddType(module, *type);
}

static bool add_exception(PyObject *module)
{
    device_error = PyErr_NewExceptionWithDoc(
        "vkmat.DeviceError", "There is no Vulkan driver, or it failed, or the device was lost.",
        PyExc_RuntimeError, NULL);
    return device_error && !PyModule_AddObjectRef(module, "DeviceError", device_error);
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "vkmat._native", NULL, -1, functions};
    PyObject *module = PyModule_Create(&definition);
    if (module &&
        !(add_constants(module) && add_exception(module) &&
          add_type(module, &device_spec, &device_type) && add_type(module, &view_spec, &view_type)))
        Py_CLEAR(module);
    if (module)
        (void)Py_AtExit(stop_all_devices);
    return module;
}
