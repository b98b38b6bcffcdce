#include "session.h"

#include "files/system.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>
#include <vkmat/module.h>
#include <vkmat/target.h>

typedef struct possession {
    struct possession *earlier;
    void *object;
    void (*release)(void *);
} possession;

outcome session_keep(tool_session *session, void *object, void (*release)(void *))
{
    possession *kept = malloc(sizeof *kept);
    if (!kept) {
        release(object);
        return out_of_memory();
    }
    *kept = (possession){session->possessions, object, release};
    session->possessions = kept;
    return SUCCESS;
}

static void release_plan(void *plan)
{
    vkmat_plan_destroy(plan);
}

outcome session_keep_plan(tool_session *session, vkmat_plan *plan)
{
    return session_keep(session, plan, release_plan);
}

static void release_module(void *module)
{
    vkmat_module_destroy(module);
}

outcome session_keep_module(tool_session *session, vkmat_module *module)
{
    return session_keep(session, module, release_module);
}

void *session_allocate(tool_session *session, size_t bytes)
{
    void *memory = calloc(bytes ? bytes : 1, 1);
    if (!memory)
        set_failure_message("out of memory");
    return memory && session_keep(session, memory, free) == SUCCESS ? memory : NULL;
}

void session_release_since(tool_session *session, const possession *mark)
{
    while (session->possessions != mark) {
        possession *latest = session->possessions;
        session->possessions = latest->earlier;
        latest->release(latest->object);
        free(latest);
    }
}

void session_end(tool_session *session)
{
    session_release_since(session, NULL);
    vkmat_device_close(session->device);
    json_decref(session->result);
}

/* The items with commas between them; NULL for none. */
static outcome join(tool_session *session, const text_list *list, const char **joined)
{
    size_t size = 0;
    for (size_t i = 0; i < list->count; i++)
        size += strlen(list->items[i]) + 1;
    if (size == 0)
        return SUCCESS;
    char *end = session_allocate(session, size);
    if (!end)
        return SYSTEM_FAILED;
    *joined = end;
    for (size_t i = 0; i < list->count; i++) {
        size_t length = strlen(list->items[i]);
        memcpy(end, list->items[i], length);
        end[length] = i + 1 < list->count ? ',' : '\0';
        end += length + 1;
    }
    return SUCCESS;
}

/* "" when the user has not chosen one. */
static const char *chosen_device(const tool_session *session)
{
    const char *name = session->options.device;
    return name && *name ? name : environment_variable("VKMAT_DEVICE");
}

bool session_is_simulated(const tool_session *session)
{
    const char *name = chosen_device(session);
    return strcmp(name, "cpu") == 0 || strncmp(name, "emu:", 4) == 0;
}

bool session_only_compiles(const tool_session *session)
{
    const char *setting = environment_variable("VKMAT_COMPILE_ONLY");
    return *setting && strcmp(setting, "0") != 0 && !session_is_simulated(session);
}

outcome session_require_execution(const tool_session *session, const char *what)
{
    if (!session_only_compiles(session))
        return SUCCESS;
    return fail(UNSUPPORTED,
                "%s needs results, and this driver only compiles kernels; `./dev run` with "
                "--device emu:PROFILE runs them without a GPU",
                what);
}

outcome session_open_device(tool_session *session)
{
    if (session->device)
        return SUCCESS;
    const common_options *given = &session->options;
    vkmat_device_options options =
        VKMAT_DEVICE_OPTIONS(.name = given->device, .tuning_file = given->tuning_file,
                             .progress = show_progress, .memory_budget = given->memory_budget,
                             .work_budget = given->work_budget, .step_budget = given->step_budget,
                             .spirv = given->spirv, .subgroup_size = given->subgroup_size,
                             .robust_access = session->robust_access);
    TRY(join(session, &given->disable, &options.disable));
    TRY(join(session, &given->limits, &options.limits));
    TRY_LIBRARY(vkmat_device_open(&options, &session->device));
    const vkmat_target *target = vkmat_device_target(session->device);
    if (!*chosen_device(session) && vkmat_target_kind(target) == VKMAT_DEVICE_SOFTWARE)
        notice("no GPU was found, so this runs on a software driver");
    report_text(session, "device", vkmat_target_name(target));
    return SUCCESS;
}

outcome session_target(tool_session *session, const vkmat_target **target)
{
    TRY(session_open_device(session));
    *target = vkmat_device_target(session->device);
    return SUCCESS;
}

bool session_checks(const tool_session *session)
{
    const common_options *given = &session->options;
    return given->check || given->strict || given->rtol.given || given->atol.given;
}

vkmat_check_options session_check_options(tool_session *session)
{
    const common_options *given = &session->options;
    return (vkmat_check_options)
        VKMAT_CHECK_OPTIONS(.rtol = given->rtol.given ? &given->rtol.value : NULL,
                            .atol = given->atol.given ? &given->atol.value : NULL,
                            .progress = show_progress, .seed = (uint32_t)given->seed);
}
