/* Files that several writers share. */
#define _POSIX_C_SOURCE 200809L

#include "base/platform.h"
#include "support/support.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { WRITERS = 4, UPDATES = 25 };

static long read_count(const char *path)
{
    long count = 0;
    FILE *file = fopen(path, "rb");
    if (!file)
        return 0;
    if (fread(&count, sizeof count, 1, file) != 1)
        count = -1000;
    fclose(file);
    return count;
}

static vkmat_status count_up(void *path)
{
    long count = read_count(path) + 1;
    return vm_file_replace(path, &count, sizeof count);
}

static void *update_often(void *path)
{
    for (int i = 0; i < UPDATES; i++)
        if (vm_file_locked(path, count_up, path) != VKMAT_OK)
            break;
    return NULL;
}

static void locked_updates_are_not_lost_and_leave_no_litter(void **state)
{
    (void)state;
    char folder[] = "/tmp/vkmat-cache-XXXXXX";
    assert_non_null(mkdtemp(folder));
    setenv("XDG_CACHE_HOME", folder, 1);
    char *path = NULL;
    assert_ok(vm_cache_path("count", &path));
    pthread_t writers[WRITERS];
    for (size_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&writers[i], NULL, update_often, path), 0);
    for (size_t i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    assert_int_equal(read_count(path), WRITERS * UPDATES);

    char other[128];
    snprintf(other, sizeof other, "%s/beneath", path);
    assert_refused(vm_file_replace(other, "x", 1), VKMAT_ERROR_IO, "cannot write");
    assert_refused(vm_file_locked(other, count_up, other), VKMAT_ERROR_IO, "cannot lock");
    snprintf(other, sizeof other, "%s/vkmat", folder);
    assert_refused(vm_file_replace(other, "x", 1), VKMAT_ERROR_IO, "cannot write");

    static const char *const made[] = {"/vkmat/count", "/vkmat/count.lock", "/vkmat", ""};
    for (size_t i = 0; i < COUNT(made); i++) {
        snprintf(other, sizeof other, "%s%s", folder, made[i]);
        assert_int_equal(remove(other), 0);
    }
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(locked_updates_are_not_lost_and_leave_no_litter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
