#include "contender.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

const char *contender_program;

static const char cublas_worker[] = {
#include "cublas_worker.inc"
};

static void set_variables(const struct contender *contender, const char *cold_cache)
{
    static const char *const caches[] = {"XDG_CACHE_HOME", "MESA_SHADER_CACHE_DIR",
                                         "POCL_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH",
                                         "CUDA_CACHE_PATH"};
    for (size_t i = 0; i < COUNT(contender->variables) && contender->variables[i]; i++)
        putenv((char *)contender->variables[i]);
    for (size_t i = 0; cold_cache && i < COUNT(caches); i++)
        setenv(caches[i], cold_cache, true);
}

static _Noreturn void become_worker(const struct contender *contender)
{
    if (!strcmp(contender->library, "cublas"))
        execlp("python3", "python3", "-c", cublas_worker, (char *)NULL);
    else
        execlp(contender_program, contender_program, "--worker", contender->library, (char *)NULL);
    channel_send(stdout, json_pack("{ss ss}", "status", "absent", "message", "it could not start"));
    _exit(1);
}

static void open_pipe(int ends[2])
{
    if (pipe(ends) || fcntl(ends[0], F_SETFD, FD_CLOEXEC) || fcntl(ends[1], F_SETFD, FD_CLOEXEC))
        die(4, "could not make a pipe");
}

void contender_stop(struct contender *contender)
{
    if (!contender->process)
        return;
    fclose(contender->requests);
    fclose(contender->replies);
    waitpid(contender->process, NULL, 0);
    contender->process = 0;
}

static json_t *death(void)
{
    return json_pack("{ss ss}", "status", "failed", "message", "its process died");
}

static json_t *await_reply(struct contender *contender)
{
    json_t *reply = channel_receive(contender->replies);
    if (!reply)
        reply = death();
    contender->absent = status_is(reply, "absent");
    if (contender->absent || status_is(reply, "failed"))
        contender_stop(contender);
    return reply;
}

json_t *contender_start(struct contender *contender, const char *cold_cache)
{
    int requests[2], replies[2];
    contender_stop(contender);
    open_pipe(requests);
    open_pipe(replies);
    fflush(NULL);
    contender->process = fork();
    if (contender->process < 0)
        die(4, "could not start a process");
    if (!contender->process) {
        dup2(requests[0], STDIN_FILENO);
        dup2(replies[1], STDOUT_FILENO);
        set_variables(contender, cold_cache);
        become_worker(contender);
    }
    close(requests[0]);
    close(replies[1]);
    contender->requests = fdopen(requests[1], "w");
    contender->replies = fdopen(replies[0], "r");
    return await_reply(contender);
}

json_t *contender_load(struct contender *contender, const struct operands *operands)
{
    json_t *request = problem_to_json(&operands->problem);
    json_object_set_new(request, "do", json_string("load"));
    if (channel_send(contender->requests, request) &&
        channel_send_bytes(contender->requests, operands->a, operands->a_bytes))
        channel_send_bytes(contender->requests, operands->b, operands->b_bytes);
    return await_reply(contender);
}

json_t *contender_run(struct contender *contender, int count)
{
    channel_send(contender->requests, json_pack("{ss si}", "do", "run", "count", count));
    return await_reply(contender);
}

json_t *contender_read(struct contender *contender, const struct operands *into)
{
    channel_send(contender->requests, json_pack("{ss}", "do", "read"));
    json_t *reply = await_reply(contender);
    if (!status_is(reply, "ok") || fread(into->d, into->d_bytes, 1, contender->replies))
        return reply;
    json_decref(reply);
    contender_stop(contender);
    return death();
}
