#include "native.h"

#include <time.h>

PyTypeObject *device_type;

static device_object *open_devices; /* guarded by the GIL */

/* ---- Waiting, and Ctrl-C ---- */

bool device_wait(device_object *device, ticket job)
{
    for (bool is_over = !job; !is_over;) {
        PyThreadState *thread = PyEval_SaveThread();
        is_over = work_queue_wait(device->queue, job);
        PyEval_RestoreThread(thread);
        if (PyErr_CheckSignals()) {
            work_queue_cancel(device->queue);
            return false;
        }
    }
    return true;
}

typedef struct signal_watch {
    PyThreadState *thread;
    double checked_at;
    bool raised;
} signal_watch;

static double seconds(void)
{
    struct timespec now;
    (void)timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Taking the GIL can cost milliseconds, so it is not done at every report. */
static bool has_signal_raised(void *context)
{
    signal_watch *watch = context;
    if (!watch->raised && fabs(seconds() - watch->checked_at) > 0.05) {
        watcher ours = watch_progress((watcher){0});
        PyEval_RestoreThread(watch->thread);
        watch->raised = PyErr_CheckSignals() != 0;
        watch->thread = PyEval_SaveThread();
        watch_progress(ours);
        watch->checked_at = seconds();
    }
    return watch->raised;
}

bool call_interruptibly(vkmat_status (*call)(void *context), void *context)
{
    signal_watch watch = {PyEval_SaveThread(), seconds()};
    watcher before = watch_progress((watcher){has_signal_raised, &watch});
    vkmat_status status = call(context);
    watch_progress(before);
    PyEval_RestoreThread(watch.thread);
    if (status && !watch.raised)
        RAISE(status);
    return !status && !watch.raised;
}

/* ---- The process ---- */

/* A driver must not be at work while its destructors run. */
void stop_all_devices(void)
{
    for (device_object *device = open_devices; device; device = device->next)
        work_queue_stop(device->queue);
}

PyObject *adopt_all_devices(PyObject *module, PyObject *nothing)
{
    (void)module, (void)nothing;
    for (device_object *device = open_devices; device; device = device->next)
        work_queue_adopt(device->queue);
    Py_RETURN_NONE;
}

/* ---- The type ---- */

static PyObject *device_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    vkmat_device_options options = VKMAT_DEVICE_OPTIONS();
    if (!PyArg_ParseTuple(arguments, "zzz", &options.name, &options.disable, &options.limits))
        return NULL;
    work_queue *queue = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    vkmat_status status = work_queue_open(options, &queue);
    PyEval_RestoreThread(thread);
    if (status)
        return RAISE(status);
    device_object *self = (device_object *)PyType_GenericAlloc(type, 0);
    if (!self) {
        work_queue_close(queue);
        return NULL;
    }
    self->queue = queue;
    self->next = open_devices;
    open_devices = self;
    return &self->base;
}

/* No view is left to ask for its work, so that is cancelled. */
static void device_dealloc(device_object *self)
{
    device_object **link = &open_devices;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    PyThreadState *thread = PyEval_SaveThread();
    work_queue_close(self->queue);
    PyEval_RestoreThread(thread);
    free_object(&self->base);
}

static PyObject *device_profile(device_object *self, PyObject *nothing)
{
    (void)nothing;
    char *json = NULL;
    vkmat_status status =
        vkmat_target_to_json(vkmat_device_target(work_queue_device(self->queue)), &json);
    PyObject *text = status ? RAISE(status) : PyUnicode_FromString(json);
    vkmat_free(json);
    return text;
}

static PyObject *device_empty(device_object *self, PyObject *arguments)
{
    vkmat_type type;
    PyObject *shape;
    int64_t lengths[VKMAT_MAX_RANK];
    uint32_t rank = 0;
    if (!PyArg_ParseTuple(arguments, "IO", &type, &shape) || !read_axes(shape, lengths, &rank))
        return NULL;
    vkmat_view view = vkmat_buffer_array(NULL, type, rank, lengths);
    PyThreadState *thread = PyEval_SaveThread();
    vkmat_status status = allocate_view(self, &view);
    PyEval_RestoreThread(thread);
    return status ? RAISE(status) : view_of_new_buffer(self, &view);
}

static PyObject *device_upload(device_object *self, PyObject *arguments)
{
    view_object *host;
    vkmat_view view;
    if (!PyArg_ParseTuple(arguments, "O!", view_type, &host))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    vkmat_status status = vkmat_upload(work_queue_device(self->queue), &host->view, &view);
    PyEval_RestoreThread(thread);
    return status ? RAISE(status) : view_of_new_buffer(self, &view);
}

static PyObject *device_finish(device_object *self, PyObject *nothing)
{
    (void)nothing;
    return device_wait(self, work_queue_latest(self->queue)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *device_raise_unreported(device_object *self, PyObject *nothing)
{
    (void)nothing;
    failure fault = work_queue_take_failure(self->queue);
    return fault.status ? raise_queued_failure(&fault) : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    {"profile", (PyCFunction)device_profile, METH_NOARGS},
    {"empty", (PyCFunction)device_empty, METH_VARARGS},
    {"upload", (PyCFunction)device_upload, METH_VARARGS},
    {"finish", (PyCFunction)device_finish, METH_NOARGS},
    {"raise_unreported", (PyCFunction)device_raise_unreported, METH_NOARGS},
    {0},
};

static PyType_Slot slots[] = {
    SLOT(Py_tp_new, device_new),
    SLOT(Py_tp_dealloc, device_dealloc),
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec device_spec = {"vkmat._native.Device", sizeof(device_object), 0, Py_TPFLAGS_DEFAULT,
                           slots};
