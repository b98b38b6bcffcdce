/* The Python package's queue from several threads, one of which keeps cancelling. Whatever an array
 * then holds is either right or marked as spoilt. CI also runs this under ThreadSanitizer. */
#include "queue.h"
#include "support/support.h"

#include <pthread.h>

enum { THREADS = 4, CHAINS = 12, LONGEST = 70 };

typedef struct array {
    vkmat_view view;
    storage *memory;
} array;

typedef struct worker {
    work_queue *queue;
    uint64_t seed;
    bool cancels;
    int right, spoilt, wrong; /* cmocka's assertions are for the main thread */
} worker;

static array zero(worker *self)
{
    array made = {0};
    vkmat_view host = vkmat_host_matrix(&(float){0}, VKMAT_F32, 1, 1);
    self->wrong += vkmat_upload(work_queue_device(self->queue), &host, &made.view) != VKMAT_OK;
    made.memory = storage_create(made.view.buffer);
    return made;
}

/* Gives up `x` while the work on it is still queued. */
static array plus_one(worker *self, array x)
{
    array y = zero(self);
    vkmat_op_args args = VKMAT_OP_ARGS(VKMAT_OP_MAP, 1, &x.view, y.view, .expression = "a + 1",
                                       .workspace = work_queue_workspace(self->queue));
    job_order order = {NULL, 1, y.memory, true, &x.memory, 1};
    self->wrong += vkmat_op_plan(work_queue_device(self->queue), &args, &order.plan) ||
                   work_queue_add(self->queue, &order);
    storage_abandon(self->queue, x.memory);
    return y;
}

static void judge(worker *self, array x, int64_t expected)
{
    while (!work_queue_wait(self->queue, storage_writer(self->queue, x.memory)))
        continue;
    float value = -1;
    vkmat_status status = storage_failure(self->queue, x.memory).status;
    if (status == VKMAT_OK)
        status = vkmat_buffer_read(x.view.buffer, 0, &value, sizeof value);
    if (status == VKMAT_ERROR_CANCELLED)
        self->spoilt++;
    else
        ++*(value == (float)expected ? &self->right : &self->wrong);
}

static void *count_up(void *context)
{
    worker *self = context;
    for (int chain = 0; chain < CHAINS; chain++) {
        int64_t length = random_between(&self->seed, 1, LONGEST);
        array x = zero(self);
        for (int64_t i = 0; i < length; i++)
            x = plus_one(self, x);
        if (self->cancels && chain % 2)
            work_queue_cancel(self->queue);
        judge(self, x, length);
        storage_abandon(self->queue, plus_one(self, x).memory);
    }
    return NULL;
}

static worker run_threads(const char *device, size_t count, bool cancels)
{
    worker workers[THREADS], total = {0};
    pthread_t threads[THREADS];
    assert_ok(
        work_queue_open((vkmat_device_options)VKMAT_DEVICE_OPTIONS(.name = device), &total.queue));
    for (size_t i = 0; i < count; i++) {
        workers[i] = (worker){total.queue, i + 1, cancels && i == 0};
        assert_int_equal(pthread_create(&threads[i], NULL, count_up, &workers[i]), 0);
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        total.right += workers[i].right;
        total.spoilt += workers[i].spoilt;
        assert_int_equal(workers[i].wrong, 0);
    }
    assert_int_equal(work_queue_take_failure(total.queue).status, VKMAT_OK);
    work_queue_close(total.queue);
    return total;
}

static void every_chain_is_right(void **state)
{
    (void)state;
    assert_int_equal(run_threads(NULL, THREADS, false).right, THREADS * CHAINS);
    assert_int_equal(run_threads("cpu", THREADS, false).right, THREADS * CHAINS);
}

static void a_cancelled_chain_is_never_wrong(void **state)
{
    (void)state;
    run_threads(NULL, THREADS, true);
    run_threads("cpu", THREADS, true);
}

static void what_comes_after_a_cancellation_is_right(void **state)
{
    (void)state;
    worker total = run_threads(NULL, 1, true);
    assert_true(total.right >= CHAINS / 2 && total.spoilt > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_chain_is_right),
        cmocka_unit_test(a_cancelled_chain_is_never_wrong),
        cmocka_unit_test(what_comes_after_a_cancellation_is_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
