/* Running the product of vkmat-run gemm: resident on the device if it fits, and else streamed. */
#include "gemm_problem.h"
#include "statistics.h"
#include "timing.h"

enum { VIEW_COUNT = 10 };
typedef struct view_list {
    vkmat_view *views[VIEW_COUNT];
} view_list;

static view_list views_of(vkmat_gemm_args *args)
{
    return (view_list){{&args->a, &args->b, &args->c, &args->d, &args->bias, &args->a_scale,
                        &args->b_scale, &args->a_zero, &args->b_zero, &args->a_positions}};
}

static bool is_within_budget(gemm_problem *problem)
{
    uint64_t total = 0;
    for (size_t i = 0; i < VIEW_COUNT; i++)
        total += array_bytes(views_of(&problem->args).views[i]);
    for (size_t i = 0; i < problem->args.with_count; i++)
        total += array_bytes(&problem->with[i]);
    return !problem->settings->memory_budget || total <= problem->settings->memory_budget;
}

/* Replaces each view with a copy on the device. */
static outcome plan_resident(tool_session *session, vkmat_gemm_args *args, vkmat_plan **plan)
{
    view_list list = views_of(args);
    for (size_t i = 0; i < VIEW_COUNT; i++)
        TRY(operand_upload(session, list.views[i], list.views[i]));
    vkmat_view with[LIST_LIMIT];
    for (size_t i = 0; i < args->with_count; i++)
        TRY(operand_upload_term(session, &args->with[i], &with[i]));
    vkmat_gemm_args resident = *args;
    resident.with = with;
    TRY_LIBRARY(vkmat_gemm_plan(session->device, &resident, plan));
    return session_keep_plan(session, *plan);
}

static outcome stream_once(void *context, run_time *time)
{
    const gemm_problem *problem = context;
    double start = seconds_now();
    TRY_LIBRARY(vkmat_gemm(problem->session->device, &problem->args));
    *time = (run_time){.wall = seconds_now() - start};
    return SUCCESS;
}

static outcome multiply_streamed(gemm_problem *problem, const char *why, run_time *time)
{
    tool_session *session = problem->session;
    TRY(session_require_execution(session, "a streamed product"));
    if (wants_statistics(session))
        return fail(UNSUPPORTED,
                    "--stats: there is no one kernel, since the operands are streamed, because %s",
                    why);
    notice("the operands are streamed, and the time includes copying them, because %s", why);
    report_json(session, "streamed", json_true());
    report_text(session, "kernel", "streamed");
    TRY(emit_module(session, NULL));
    return time_work(session, stream_once, problem, time);
}

outcome multiply(gemm_problem *problem, run_time *time)
{
    if (!is_within_budget(problem))
        return multiply_streamed(problem, "they are beyond --memory-budget", time);
    tool_session *session = problem->session;
    const struct possession *mark = session->possessions;
    vkmat_gemm_args resident = problem->args;
    vkmat_plan *plan = NULL;
    outcome planned = plan_resident(session, &resident, &plan);
    if (planned != SUCCESS && library_lacked_memory()) {
        session_release_since(session, mark);
        return multiply_streamed(problem, failure_message(), time);
    }
    TRY(planned);
    report_json(session, "streamed", json_false());
    TRY(report_plan(session, plan, problem->settings->explain));
    if (session_only_compiles(session))
        return SUCCESS;
    TRY(time_plan(session, plan, time));
    return from_library(vkmat_download(&resident.d, &problem->args.d));
}
