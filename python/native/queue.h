/* A device's plans, run in order behind the caller's back. Nothing here knows of Python.
 *
 * What is submitted to a stream cannot be taken back, so the queue holds the plans itself. A thread
 * runs them for as long as there are any: short ones in batches on a stream, and a long one through
 * vkmat_plan_run, which can be cancelled. Work too small to be worth a thread waits for whoever
 * needs its result, who runs it.
 *
 * A plan that fails or is cancelled spoils the storage that it was to write, and so does a plan
 * that reads spoilt storage. Any thread may call anything but work_queue_close. */
#ifndef VKMAT_PYTHON_QUEUE_H
#define VKMAT_PYTHON_QUEUE_H

#include <vkmat/device.h>

typedef struct work_queue work_queue;
typedef struct storage storage;

/* Counts a queue's jobs from 1. */
typedef uint64_t ticket;

typedef struct failure {
    vkmat_status status;
    char message[252];
} failure;

typedef struct job_order {
    vkmat_plan *plan;
    double cost; /* about how many multiply-adds would take as long */
    storage *output;
    bool replaces; /* it writes all of the output's buffer, and so mends it */
    storage *const *inputs;
    size_t input_count;
} job_order;

/* The device's progress callback is the queue's own. */
vkmat_status work_queue_open(vkmat_device_options options, work_queue **queue);
void work_queue_close(work_queue *queue);
vkmat_device *work_queue_device(const work_queue *queue);
vkmat_workspace *work_queue_workspace(const work_queue *queue);

/* Takes the plan, also when it fails. */
vkmat_status work_queue_add(work_queue *queue, const job_order *order);
ticket work_queue_latest(work_queue *queue);
/* What to wait for before adding more, so that results which nobody holds cannot pile up. */
ticket work_queue_backlog(work_queue *queue);
/* Whether that job and those before it are over. It gives up after about a twentieth of a second.
 */
bool work_queue_wait(work_queue *queue, ticket job);
/* Drops every unfinished job, and does not wait for the running one to notice. */
void work_queue_cancel(work_queue *queue);
/* Also waits, after which no thread of the queue's is left. */
void work_queue_stop(work_queue *queue);
/* The first failure since the last call, other than a cancellation or one that was asked after. */
failure work_queue_take_failure(work_queue *queue);
/* For the child of a fork, which has lost the other threads and whatever they were doing. */
void work_queue_adopt(work_queue *queue);

/* While `stop` is set, this thread's long calls into vkmat ask it whether to cancel themselves. */
typedef struct watcher {
    bool (*stop)(void *context);
    void *context;
} watcher;
/* Returns the one before. */
watcher watch_progress(watcher next);
vkmat_progress_fn watching_progress(void);

/* Takes the buffer, and is NULL if memory is short. */
storage *storage_create(vkmat_buffer *buffer);
/* It goes once no job uses it. */
void storage_abandon(work_queue *queue, storage *memory);
/* The last job that writes it, or 0. */
ticket storage_writer(work_queue *queue, const storage *memory);
/* Why its contents are undefined, if they are. Wait for its writer first. */
failure storage_failure(work_queue *queue, const storage *memory);

#endif
