#include "native.h"

#include <structmember.h>

PyTypeObject *view_type;

bool read_axes(PyObject *tuple, int64_t *values, uint32_t *count)
{
    Py_ssize_t length = PyTuple_Size(tuple);
    if (length > VKMAT_MAX_RANK)
        PyErr_Format(PyExc_ValueError, "an array has at most %d axes, not %zd", VKMAT_MAX_RANK,
                     length);
    for (*count = 0; !PyErr_Occurred() && *count < length; ++*count)
        values[*count] = PyLong_AsLongLong(PyTuple_GetItem(tuple, *count));
    return !PyErr_Occurred();
}

PyObject *tuple_of(const int64_t *values, uint32_t count)
{
    PyObject *tuple = PyTuple_New(count);
    for (uint32_t i = 0; tuple && i < count; i++) {
        PyObject *value = PyLong_FromLongLong(values[i]);
        if (!value || PyTuple_SetItem(tuple, i, value))
            Py_CLEAR(tuple);
    }
    return tuple;
}

static bool read_layout(PyObject *shape, PyObject *strides, vkmat_view *view)
{
    uint32_t count = 0;
    if (!read_axes(shape, view->shape, &view->rank) || !read_axes(strides, view->stride, &count))
        return false;
    if (count != view->rank)
        PyErr_SetString(PyExc_ValueError, "each axis needs one stride");
    return count == view->rank;
}

static view_object *new_view(const vkmat_view *view, PyObject *owner, device_object *device,
                             storage *memory)
{
    view_object *made = (view_object *)PyType_GenericAlloc(view_type, 0);
    if (made) {
        made->view = *view;
        made->owner = Py_XNewRef(owner);
        made->device = (device_object *)Py_XNewRef((PyObject *)device);
        made->memory = memory;
    }
    return made;
}

static PyObject *other_view(view_object *self, const vkmat_view *view)
{
    PyObject *owner = self->owner ? self->owner : &self->base;
    return (PyObject *)new_view(view, owner, self->device, self->memory);
}

vkmat_status allocate_view(const device_object *device, vkmat_view *view)
{
    uint64_t bytes = 0;
    vkmat_status status = vkmat_view_dense_size(view, &bytes);
    return status ? status
                  : vkmat_buffer_create(work_queue_device(device->queue), bytes, &view->buffer);
}

view_object *view_of_new_buffer(device_object *device, const vkmat_view *view)
{
    storage *memory = storage_create(view->buffer);
    if (!memory)
        return (view_object *)PyErr_NoMemory();
    view_object *made = new_view(view, NULL, device, memory);
    if (!made)
        storage_abandon(device->queue, memory);
    return made;
}

static PyObject *view_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)type, (void)keywords;
    PyObject *owner, *address, *shape, *strides;
    vkmat_view view = {0};
    if (!PyArg_ParseTuple(arguments, "OOIOO", &owner, &address, &view.type, &shape, &strides) ||
        !read_layout(shape, strides, &view))
        return NULL;
    view.host = PyLong_AsVoidPtr(address);
    return PyErr_Occurred() ? NULL : (PyObject *)new_view(&view, owner, NULL, NULL);
}

static void view_dealloc(view_object *self)
{
    if (!self->owner)
        storage_abandon(self->device->queue, self->memory);
    Py_XDECREF(self->owner);
    Py_XDECREF((PyObject *)self->device);
    free_object(&self->base);
}

static PyObject *view_relaid(view_object *self, PyObject *arguments)
{
    PyObject *shape, *strides;
    long long offset = 0;
    vkmat_view view = self->view;
    if (!PyArg_ParseTuple(arguments, "OOL|I", &shape, &strides, &offset, &view.type) ||
        !read_layout(shape, strides, &view))
        return NULL;
    view.offset = offset;
    return other_view(self, &view);
}

static PyObject *view_reshaped(view_object *self, PyObject *shape)
{
    int64_t lengths[VKMAT_MAX_RANK];
    uint32_t count = 0;
    vkmat_view view;
    if (!read_axes(shape, lengths, &count))
        return NULL;
    vkmat_status status = vkmat_view_reshape(&self->view, lengths, count, &view);
    return status ? Py_NewRef(Py_None) : other_view(self, &view);
}

static PyObject *view_shares_buffer(view_object *self, PyObject *other)
{
    return PyBool_FromLong(Py_IS_TYPE(other, view_type) && self->memory &&
                           self->memory == ((view_object *)other)->memory);
}

bool view_wait(const view_object *view)
{
    if (!view->device)
        return true;
    work_queue *queue = view->device->queue;
    if (!device_wait(view->device, storage_writer(queue, view->memory)))
        return false;
    failure fault = storage_failure(queue, view->memory);
    if (fault.status)
        raise_queued_failure(&fault);
    return !fault.status;
}

static PyObject *view_download(view_object *self, PyObject *arguments)
{
    view_object *host;
    if (!PyArg_ParseTuple(arguments, "O!", view_type, &host) || !view_wait(self))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    vkmat_status status = vkmat_download(&self->view, &host->view);
    PyEval_RestoreThread(thread);
    return status ? RAISE(status) : Py_NewRef(Py_None);
}

static PyObject *view_shape(view_object *self, void *unused)
{
    (void)unused;
    return tuple_of(self->view.shape, self->view.rank);
}

static PyObject *view_strides(view_object *self, void *unused)
{
    (void)unused;
    return tuple_of(self->view.stride, self->view.rank);
}

static PyMethodDef methods[] = {
    {"relaid", (PyCFunction)view_relaid, METH_VARARGS},
    {"reshaped", (PyCFunction)view_reshaped, METH_O},
    {"shares_buffer", (PyCFunction)view_shares_buffer, METH_O},
    {"download", (PyCFunction)view_download, METH_VARARGS},
    {0},
};

static PyGetSetDef properties[] = {
    {"shape", (getter)view_shape},
    {"strides", (getter)view_strides},
    {0},
};

static PyMemberDef members[] = {
    {"type", T_UINT, offsetof(view_object, view.type), READONLY},
    {"offset", T_LONGLONG, offsetof(view_object, view.offset), READONLY},
    {0},
};

static PyType_Slot slots[] = {
    SLOT(Py_tp_new, view_new),  SLOT(Py_tp_dealloc, view_dealloc), {Py_tp_methods, methods},
    {Py_tp_getset, properties}, {Py_tp_members, members},          {0},
};

PyType_Spec view_spec = {"vkmat._native.View", sizeof(view_object), 0, Py_TPFLAGS_DEFAULT, slots};
