/* Once open, the device stays open: at exit other threads may still be inside a product, and the
 * driver may already be unloaded. */
#define _GNU_SOURCE /* pthread_getattr_np and syscall */
#include "blas/device.h"

#include "blas/log.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <vkmat/device.h>
#include <vkmat/gemm.h>

static pthread_once_t looking = PTHREAD_ONCE_INIT, opening = PTHREAD_ONCE_INIT;
static vkmat_device *device;
static bool has_gpu;
static atomic_bool wanted, abandoned;
static atomic_int threads_in_driver;

/* If it returns true, leave_driver must follow. */
static bool enter_driver(void)
{
    threads_in_driver++;
    if (!abandoned)
        return true;
    threads_in_driver--;
    return false;
}

static void leave_driver(void)
{
    threads_in_driver--;
}

/* The driver's threads are gone. A child that forked before the first use opens its own device. */
static void enter_child(void)
{
    abandoned = wanted || threads_in_driver;
    threads_in_driver = 0;
}

/* Exit handlers destroy the compilers' tables under any thread that is using them. The wait is
 * bounded, since a call that was cancelled or interrupted by a signal never leaves. */
static void before_exit_handlers(void *unused)
{
    (void)unused;
    abandoned = true;
    for (int waited_ms = 0; threads_in_driver && waited_ms < 3000; waited_ms++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

/* How glibc destroys C++'s thread_local objects, which for the main thread is the first thing that
 * exit does. atexit would be too late: each table registers its handler when it is first used. */
extern int at_thread_exit(void (*run)(void *), void *argument,
                          void *in_library) __asm__("__cxa_thread_atexit_impl")
    __attribute__((weak));

__attribute__((constructor)) static void watch_for_forks_and_exit(void)
{
    pthread_atfork(NULL, NULL, enter_child);
    if (at_thread_exit && syscall(SYS_gettid) == getpid())
        at_thread_exit(before_exit_handlers, NULL, &opening);
}

static void explain_failure(const char *cause)
{
    static atomic_flag explained = ATOMIC_FLAG_INIT;
    if (vm_blas_log_level >= 2 && !atomic_flag_test_and_set(&explained))
        (void)fprintf(stderr, "vkmat_blas: forwarding: %s\n", cause);
}

static void look_for_gpu(void)
{
    vkmat_target *target = NULL;
    for (uint32_t index = 0; !has_gpu; index++) {
        vkmat_status status = vkmat_probe(index, &target);
        if (status != VKMAT_OK)
            explain_failure(vkmat_error_message());
        if (status != VKMAT_OK || !target)
            break;
        has_gpu = vkmat_target_kind(target) != VKMAT_DEVICE_SOFTWARE;
        vkmat_target_destroy(target);
    }
}

static bool once_in_driver(pthread_once_t *once, void (*run)(void))
{
    if (!enter_driver())
        return false;
    pthread_once(once, run);
    leave_driver();
    return true;
}

bool vm_blas_has_gpu(void)
{
    (void)once_in_driver(&looking, look_for_gpu);
    return has_gpu;
}

static size_t stack_size(void)
{
    pthread_attr_t thread;
    size_t size = SIZE_MAX;
    if (pthread_getattr_np(pthread_self(), &thread) == 0) {
        pthread_attr_getstacksize(&thread, &size);
        pthread_attr_destroy(&thread);
    }
    return size;
}

/* Building and compiling a kernel for lavapipe takes about 100 KiB; OpenBLAS runs in 32. */
bool vm_blas_has_stack_for_driver(void)
{
    static _Thread_local size_t size;
    if (!size)
        size = stack_size();
    return size >= (size_t)256 * 1024;
}

static void open_device(void)
{
    if (vkmat_device_open(NULL, &device) != VKMAT_OK)
        explain_failure(vkmat_error_message());
    else if (vm_blas_log_level >= 2)
        (void)fprintf(stderr, "vkmat_blas: using %s\n",
                      vkmat_target_name(vkmat_device_target(device)));
}

/* Copies what the product writes of C. The other triangle is not ours even to read. */
static vkmat_status copy_result(const vm_matrix *c, const vkmat_view *from, const vkmat_view *to)
{
    if (!(c->structure & VM_TRIANGLE))
        return vkmat_convert(from, to);
    vkmat_status status = VKMAT_OK;
    for (int64_t row = 0; row < c->view.shape[1] && status == VKMAT_OK; row++) {
        vm_columns kept = vm_stored_columns(c, row);
        vkmat_view lines[] = {*from, *to};
        for (vkmat_view *line = lines; line < lines + 2; line++) {
            line->offset += row * line->stride[1] + kept.first * line->stride[2];
            line->shape[1] = 1;
            line->shape[2] = kept.end - kept.first;
        }
        status = vkmat_convert(&lines[0], &lines[1]);
    }
    return status;
}

static bool multiply(const vm_matrices *product)
{
    const double alpha = creal(product->alpha), beta = creal(product->beta);
    vkmat_gemm_args args =
        VKMAT_GEMM_ARGS(.a = product->a.view, .a_structure = product->a.structure,
                        .b = product->b.view, .b_structure = product->b.structure,
                        .d = product->c.view, .d_structure = product->c.structure, .alpha = &alpha,
                        .alpha_imaginary = cimag(product->alpha), .beta = &beta,
                        .beta_imaginary = cimag(product->beta));
    if (product->beta != 0)
        args.c = args.d;
    if (!enter_driver())
        return false;
    bool done = vkmat_gemm(device, &args) == VKMAT_OK;
    leave_driver();
    if (!done)
        explain_failure(vkmat_error_message());
    return done;
}

bool vm_blas_open_device(vm_place *place)
{
    wanted = true;
    if (!once_in_driver(&opening, open_device) || !device)
        return false;
    vkmat_device_kind kind = vkmat_target_kind(vkmat_device_target(device));
    *place = kind == VKMAT_DEVICE_DISCRETE   ? VM_ON_DISCRETE_GPU
             : kind == VKMAT_DEVICE_SOFTWARE ? VM_ON_SOFTWARE_DRIVER
                                             : VM_ON_INTEGRATED_GPU;
    return true;
}

/* A product that fails half way may have written part of C. So where C is an input, a copy is kept,
 * and the next BLAS still finds it whole. */
bool vm_blas_on_device(const vm_matrices *product)
{
    if (!vm_reads_result(product))
        return multiply(product);
    const vkmat_view *c = &product->c.view;
    vkmat_view kept = vkmat_host_array(NULL, c->type, c->rank, c->shape);
    uint64_t bytes = 0;
    if (vkmat_view_dense_size(&kept, &bytes) == VKMAT_OK && bytes == (size_t)bytes)
        kept.host = malloc((size_t)bytes);
    bool done = false;
    if (!kept.host || copy_result(&product->c, c, &kept) != VKMAT_OK)
        explain_failure("there is no memory for a copy of the result");
    else if (multiply(product))
        done = true;
    else /* refused only for members that overlap, for which the product wrote nothing either */
        (void)copy_result(&product->c, &kept, c);
    free(kept.host);
    return done;
}
