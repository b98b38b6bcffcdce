#define _POSIX_C_SOURCE 200809L
#include "queue.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <vkmat/target.h>

enum {
    FEWEST_FOR_A_THREAD = 32, /* jobs, however small */
    MOST_IN_A_BATCH = 256,
    MOST_JOBS = 1024,
    MOST_BYTES = 256 << 20, /* that only unfinished jobs hold */
    PATIENCE_NS = 50000000,
};

struct storage {
    size_t jobs;       /* that use it */
    bool is_abandoned; /* by its creator */
    vkmat_buffer *buffer;
    ticket writer;
    ticket culprit; /* the job that `fault` began with */
    failure fault;
};

typedef struct job {
    struct job *next;
    ticket number;
    vkmat_plan *plan;
    double cost;
    failure fault;
    storage *output;
    bool replaces;
    size_t input_count;
    storage *inputs[];
} job;

struct work_queue {
    vkmat_device *device;
    vkmat_stream *stream;
    double thread_cost; /* waiting work that is worth a thread */
    double batch_cost;  /* the most that is submitted at once, and so cannot be cancelled */
    _Atomic ticket cancelled;
    /* The lock guards the rest, and every storage. */
    pthread_mutex_t lock;
    pthread_cond_t progressed;
    job *first, *last; /* the unfinished ones */
    ticket added, finished;
    double cost;
    uint64_t abandoned_bytes;
    bool busy; /* some thread is running jobs */
    bool has_thread;
    pthread_t thread;
    failure unreported;
    ticket unreported_job;
};

/* ---- Cancelling ---- */

static _Thread_local watcher watching;

watcher watch_progress(watcher next)
{
    watcher before = watching;
    watching = next;
    return before;
}

static void on_progress(void *user, const char *activity, double fraction)
{
    (void)user, (void)activity, (void)fraction;
    if (watching.stop && watching.stop(watching.context))
        vkmat_cancel();
}

vkmat_progress_fn watching_progress(void)
{
    return on_progress;
}

/* ---- Storage ---- */

storage *storage_create(vkmat_buffer *buffer)
{
    storage *memory = calloc(1, sizeof *memory);
    if (!memory) {
        vkmat_buffer_destroy(buffer);
        return NULL;
    }
    memory->buffer = buffer;
    return memory;
}

static storage *hold(storage *memory)
{
    memory->jobs++;
    return memory;
}

static void free_if_unused(work_queue *queue, storage *memory)
{
    if (memory->jobs || !memory->is_abandoned)
        return;
    queue->abandoned_bytes -= vkmat_buffer_size(memory->buffer);
    vkmat_buffer_destroy(memory->buffer);
    free(memory);
}

static void let_go(work_queue *queue, storage *memory)
{
    memory->jobs--;
    free_if_unused(queue, memory);
}

void storage_abandon(work_queue *queue, storage *memory)
{
    pthread_mutex_lock(&queue->lock);
    memory->is_abandoned = true;
    queue->abandoned_bytes += vkmat_buffer_size(memory->buffer);
    free_if_unused(queue, memory);
    pthread_mutex_unlock(&queue->lock);
}

ticket storage_writer(work_queue *queue, const storage *memory)
{
    pthread_mutex_lock(&queue->lock);
    ticket writer = memory->writer;
    pthread_mutex_unlock(&queue->lock);
    return writer;
}

failure storage_failure(work_queue *queue, const storage *memory)
{
    pthread_mutex_lock(&queue->lock);
    failure fault = memory->fault;
    if (fault.status && memory->culprit == queue->unreported_job)
        queue->unreported.status = VKMAT_OK;
    pthread_mutex_unlock(&queue->lock);
    return fault;
}

/* ---- Running ---- */

static const failure interrupted = {VKMAT_ERROR_CANCELLED,
                                    "the work that was to compute this array was interrupted"};

static failure failure_of(vkmat_status status)
{
    if (status == VKMAT_ERROR_CANCELLED)
        return interrupted;
    failure fault = {status};
    if (status != VKMAT_OK)
        (void)snprintf(fault.message, sizeof fault.message, "%s", vkmat_error_message());
    return fault;
}

typedef struct batch {
    work_queue *queue;
    job *jobs[MOST_IN_A_BATCH];
    size_t count;
} batch;

static bool is_cancelled(void *context)
{
    const batch *work = context;
    return work->jobs[0]->number <= atomic_load(&work->queue->cancelled);
}

static void gather(batch *work)
{
    ticket cancelled = atomic_load(&work->queue->cancelled);
    double cost = 0;
    for (job *next = work->queue->first; next && work->count < MOST_IN_A_BATCH; next = next->next) {
        cost += next->cost;
        /* Jobs that came after a cancellation do not share the fate of those before it. */
        if (work->count && (cost > work->queue->batch_cost || next->number == cancelled + 1))
            break;
        work->jobs[work->count++] = next;
    }
}

static void run_together(const batch *work)
{
    vkmat_stream *stream = work->queue->stream;
    vkmat_status status = VKMAT_OK;
    for (size_t i = 0; i < work->count && status == VKMAT_OK; i++)
        status = vkmat_stream_record(stream, work->jobs[i]->plan);
    if (status == VKMAT_OK)
        status = vkmat_stream_submit(stream);
    failure common = failure_of(status);
    /* Some of it may have started even so. Bad data, such as an index, is one plan's fault. */
    status = vkmat_stream_wait(stream, VKMAT_WAIT_FOREVER);
    if (!common.status && status != VKMAT_ERROR_INVALID)
        common = failure_of(status);
    for (size_t i = 0; i < work->count; i++) {
        job *each = work->jobs[i];
        if (common.status || status)
            each->fault = common.status ? common : failure_of(vkmat_plan_status(each->plan));
    }
}

static void run(batch *work)
{
    if (is_cancelled(work)) {
        for (size_t i = 0; i < work->count; i++)
            work->jobs[i]->fault = interrupted;
    } else if (work->count > 1) {
        run_together(work);
    } else {
        watcher before = watch_progress((watcher){is_cancelled, work});
        work->jobs[0]->fault = failure_of(vkmat_plan_run(work->jobs[0]->plan));
        watch_progress(before);
    }
    for (size_t i = 0; i < work->count; i++) {
        vkmat_plan_destroy(work->jobs[i]->plan);
        work->jobs[i]->plan = NULL;
    }
}

static void judge_output(work_queue *queue, const job *done)
{
    storage *output = done->output;
    for (size_t i = 0; i < done->input_count; i++) {
        const storage *input = done->inputs[i];
        if (input->fault.status) {
            output->fault = input->fault;
            output->culprit = input->culprit;
            return;
        }
    }
    if (!done->fault.status && !done->replaces)
        return;
    output->fault = done->fault;
    output->culprit = done->number;
    if (!queue->unreported.status && done->fault.status != VKMAT_ERROR_CANCELLED) {
        queue->unreported = done->fault;
        queue->unreported_job = done->number;
    }
}

static void retire_first(work_queue *queue)
{
    job *done = queue->first;
    judge_output(queue, done);
    queue->first = done->next;
    queue->finished = done->number;
    queue->cost = queue->first ? queue->cost - done->cost : 0;
    for (size_t i = 0; i < done->input_count; i++)
        let_go(queue, done->inputs[i]);
    let_go(queue, done->output);
    free(done);
}

/* The caller holds the lock, and has made the queue busy. */
static void run_next_batch(work_queue *queue)
{
    batch work;
    work.queue = queue;
    work.count = 0;
    gather(&work);
    pthread_mutex_unlock(&queue->lock);
    run(&work);
    pthread_mutex_lock(&queue->lock);
    for (size_t i = 0; i < work.count; i++)
        retire_first(queue);
    pthread_cond_broadcast(&queue->progressed);
}

static void *run_all(void *context)
{
    work_queue *queue = context;
    pthread_mutex_lock(&queue->lock);
    while (queue->first)
        run_next_batch(queue);
    queue->busy = false;
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

static void join_idle_thread(work_queue *queue)
{
    if (queue->has_thread)
        pthread_join(queue->thread, NULL);
    queue->has_thread = false;
}

/* If no thread can be had, those who wait do the work. */
static void start_if_worthwhile(work_queue *queue)
{
    if (queue->busy || !queue->first ||
        (queue->cost < queue->thread_cost && queue->added - queue->finished < FEWEST_FOR_A_THREAD))
        return;
    join_idle_thread(queue);
    queue->busy = queue->has_thread = pthread_create(&queue->thread, NULL, run_all, queue) == 0;
}

vkmat_status work_queue_add(work_queue *queue, const job_order *order)
{
    job *added = calloc(1, sizeof *added + order->input_count * sizeof *added->inputs);
    if (!added) {
        vkmat_plan_destroy(order->plan);
        vkmat_set_error_message("out of memory");
        return VKMAT_ERROR_MEMORY;
    }
    added->plan = order->plan;
    added->cost = order->cost;
    added->replaces = order->replaces;

    pthread_mutex_lock(&queue->lock);
    added->output = hold(order->output);
    for (; added->input_count < order->input_count; added->input_count++)
        added->inputs[added->input_count] = hold(order->inputs[added->input_count]);
    added->output->writer = added->number = ++queue->added;
    *(queue->first ? &queue->last->next : &queue->first) = added;
    queue->last = added;
    queue->cost += added->cost;
    start_if_worthwhile(queue);
    pthread_mutex_unlock(&queue->lock);
    return VKMAT_OK;
}

/* ---- Waiting ---- */

ticket work_queue_latest(work_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    ticket latest = queue->added;
    pthread_mutex_unlock(&queue->lock);
    return latest;
}

ticket work_queue_backlog(work_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    ticket waiting = queue->added - queue->finished;
    bool is_full = waiting >= MOST_JOBS || (waiting > 1 && queue->abandoned_bytes > MOST_BYTES);
    ticket oldest = is_full ? queue->finished + 1 : 0;
    pthread_mutex_unlock(&queue->lock);
    return oldest;
}

static struct timespec soon(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_nsec += PATIENCE_NS;
    time.tv_sec += time.tv_nsec / 1000000000;
    time.tv_nsec %= 1000000000;
    return time;
}

bool work_queue_wait(work_queue *queue, ticket awaited)
{
    pthread_mutex_lock(&queue->lock);
    if (queue->finished < awaited && !queue->busy) {
        queue->busy = true;
        run_next_batch(queue);
        queue->busy = false;
        start_if_worthwhile(queue);
    } else if (queue->finished < awaited) {
        struct timespec deadline = soon();
        pthread_cond_timedwait(&queue->progressed, &queue->lock, &deadline);
    }
    bool is_over = queue->finished >= awaited;
    pthread_mutex_unlock(&queue->lock);
    return is_over;
}

void work_queue_cancel(work_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    atomic_store(&queue->cancelled, queue->added);
    pthread_mutex_unlock(&queue->lock);
}

void work_queue_stop(work_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->first) {
        ticket last = queue->added;
        atomic_store(&queue->cancelled, last);
        pthread_mutex_unlock(&queue->lock);
        work_queue_wait(queue, last);
        pthread_mutex_lock(&queue->lock);
    }
    join_idle_thread(queue);
    pthread_mutex_unlock(&queue->lock);
}

failure work_queue_take_failure(work_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    failure fault = queue->unreported;
    queue->unreported.status = VKMAT_OK;
    pthread_mutex_unlock(&queue->lock);
    return fault;
}

/* ---- The queue itself ---- */

/* A batch should take some tens of milliseconds. The reference and the interpreter are so slow that
 * each plan runs alone, and never on a thread that must answer Ctrl-C. */
static void choose_costs(work_queue *queue)
{
    const vkmat_target *target = vkmat_device_target(queue->device);
    const char *name = vkmat_target_name(target);
    if (strcmp(name, "cpu") == 0 || strstr(name, "(emulated)"))
        return;
    queue->thread_cost = 0x1p24;
    queue->batch_cost = vkmat_target_kind(target) == VKMAT_DEVICE_DISCRETE ? 0x1p36 : 0x1p30;
}

static void create_locks(work_queue *queue)
{
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->progressed, NULL);
}

vkmat_status work_queue_open(vkmat_device_options options, work_queue **queue)
{
    work_queue *opened = calloc(1, sizeof *opened);
    if (!opened) {
        vkmat_set_error_message("out of memory");
        return VKMAT_ERROR_MEMORY;
    }
    options.progress = on_progress;
    vkmat_status status = vkmat_device_open(&options, &opened->device);
    if (status == VKMAT_OK)
        status = vkmat_stream_create(opened->device, &opened->stream);
    if (status != VKMAT_OK) {
        vkmat_device_close(opened->device);
        free(opened);
        return status;
    }
    create_locks(opened);
    choose_costs(opened);
    *queue = opened;
    return VKMAT_OK;
}

void work_queue_close(work_queue *queue)
{
    if (!queue)
        return;
    work_queue_stop(queue);
    vkmat_stream_destroy(queue->stream);
    vkmat_device_close(queue->device);
    pthread_cond_destroy(&queue->progressed);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

/* The plans are left as they are, since a lost thread may have been in the middle of one. */
void work_queue_adopt(work_queue *queue)
{
    create_locks(queue);
    queue->busy = queue->has_thread = false;
    while (queue->first) {
        queue->first->fault = (failure){VKMAT_ERROR_DEVICE_LOST,
                                        "this array was still being computed when the process "
                                        "forked, so only the parent has it"};
        retire_first(queue);
    }
}

vkmat_device *work_queue_device(const work_queue *queue)
{
    return queue->device;
}

vkmat_workspace *work_queue_workspace(const work_queue *queue)
{
    return vkmat_stream_workspace(queue->stream);
}
