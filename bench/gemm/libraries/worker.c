#include "libraries/library.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static FILE *replies;

void worker_fail(const char *status, const char *message)
{
    channel_send(replies, json_pack("{ss s:o?}", "status", status, "message",
                                    json_sprintf("%.1000s", message)));
    _exit(1);
}

void *worker_open_library(const char *file)
{
    void *library = dlopen(file, RTLD_NOW);
    if (!library)
        worker_fail("absent", dlerror());
    return library;
}

bool worker_find(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address;
}

void worker_require(void *library, const char *name, void *function)
{
    if (!worker_find(library, name, function))
        worker_fail("absent", dlerror());
}

static void unload(const struct library *library, struct operands *operands)
{
    if (operands->a && library->unload)
        library->unload();
    operands_free(operands);
}

static void load(const struct library *library, json_t *request, struct operands *operands,
                 json_t *reply)
{
    struct problem problem;
    unload(library, operands);
    if (!problem_from_json(request, &problem))
        worker_fail("failed", "a malformed request");
    *operands = operands_allocate(&problem);
    if (fread(operands->a, 1, operands->a_bytes, stdin) != operands->a_bytes ||
        fread(operands->b, 1, operands->b_bytes, stdin) != operands->b_bytes)
        worker_fail("failed", "the operands were cut short");
    const char *refusal = library->load(operands, reply);
    if (refusal) {
        json_object_set_new(reply, "status", json_string("unsupported"));
        json_object_set_new(reply, "message", json_sprintf("%.1000s", refusal));
    }
}

static void run(const struct library *library, int count, json_t *reply)
{
    double start = seconds_now();
    library->run(count);
    json_object_set_new(reply, "seconds", json_real((seconds_now() - start) / count));
    if (library->device_seconds && library->device_seconds() > 0)
        json_object_set_new(reply, "device_seconds", json_real(library->device_seconds()));
}

static void read_result(const struct library *library, json_t *reply)
{
    struct rusage usage;
    if (library->read)
        library->read();
    getrusage(RUSAGE_SELF, &usage);
    json_object_set_new(reply, "peak_bytes", json_integer(usage.ru_maxrss * 1024));
}

static void serve(const struct library *library)
{
    struct operands operands = {0};
    for (json_t *request; (request = channel_receive(stdin)); json_decref(request)) {
        const char *verb = text_of(request, "do");
        json_t *reply = json_pack("{ss}", "status", "ok");
        if (!strcmp(verb, "load"))
            load(library, request, &operands, reply);
        else if (!strcmp(verb, "run"))
            run(library, (int)number_of(request, "count"), reply);
        else
            read_result(library, reply);
        channel_send(replies, reply);
        if (!strcmp(verb, "read"))
            channel_send_bytes(replies, operands.d, operands.d_bytes);
    }
    unload(library, &operands);
}

int worker_serve(const char *name)
{
    static const struct library *const libraries[] = {
        &device_library, &vkmat_library, &ggml_library, &clblast_library, &openblas_library};
    for (size_t i = 0; i < COUNT(libraries); i++) {
        if (strcmp(libraries[i]->name, name))
            continue;
        /* Whatever a library prints must stay out of the replies. */
        replies = fdopen(dup(STDOUT_FILENO), "w");
        dup2(STDERR_FILENO, STDOUT_FILENO);
        json_t *greeting = json_pack("{ss}", "status", "ok");
        libraries[i]->open(greeting);
        channel_send(replies, greeting);
        serve(libraries[i]);
        /* Some libraries hang or crash in their exit handlers. */
        _exit(0);
    }
    die(2, "no worker is called '%s'", name);
}
