/* vkmat._native: the C API for the package's Python code, which makes every decision. _native.pyi
 * describes it. It uses CPython's stable ABI, and vkmat's public headers. */
#ifndef VKMAT_PYTHON_NATIVE_H
#define VKMAT_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "queue.h"

#include <math.h>
#include <string.h>
#include <vkmat/vkmat.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
/* CPython keeps a type's functions as data pointers, which ISO C has no cast for. */
#define SLOT(name, function)                                                                       \
    {                                                                                              \
        (name), __extension__(void *)(function)                                                    \
    }

typedef struct device_object {
    PyObject base;
    work_queue *queue;
    struct device_object *next; /* of all that are open */
} device_object;

/* Immutable. It holds only objects that were made before it, so it is never part of a cycle. */
typedef struct view_object {
    PyObject base;
    vkmat_view view;
    PyObject *owner;       /* the host array, or the view that made the buffer; NULL in that one */
    device_object *device; /* these two are NULL in host memory */
    storage *memory;
} view_object;

extern PyType_Spec device_spec, view_spec;
extern PyTypeObject *device_type, *view_type;

/* Raises the exception for this status, and returns NULL. */
void *raise_failure(vkmat_status status, const char *message);
#define RAISE(status) raise_failure(status, vkmat_error_message())
void *raise_queued_failure(const failure *fault);

/* Frees an instance of one of these types. */
void free_object(PyObject *object);

/* Takes the view's buffer. */
view_object *view_of_new_buffer(device_object *device, const vkmat_view *view);
/* Gives the view a buffer, and needs no GIL. */
vkmat_status allocate_view(const device_object *device, vkmat_view *view);
/* Reads up to VKMAT_MAX_RANK integers. */
bool read_axes(PyObject *tuple, int64_t *values, uint32_t *count);
PyObject *tuple_of(const int64_t *values, uint32_t count);

/* These wait without the GIL, and are false once they have raised. A signal handler that raises, as
 * Ctrl-C's does, cancels the device's work. */
bool device_wait(device_object *device, ticket job);
bool view_wait(const view_object *view);

/* Runs a long call into vkmat without the GIL, such that Ctrl-C cancels it. */
bool call_interruptibly(vkmat_status (*call)(void *context), void *context);

void stop_all_devices(void);
PyObject *adopt_all_devices(PyObject *module, PyObject *nothing);

PyObject *operation_result(PyObject *module, PyObject *arguments);
PyObject *operation_enqueue(PyObject *module, PyObject *arguments);
PyObject *operation_run(PyObject *module, PyObject *arguments);
PyObject *operation_check(PyObject *module, PyObject *arguments);

#endif
