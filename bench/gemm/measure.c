#include "measure.h"

#include <ftw.h>
#include <math.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { MAX_ENTRIES = 16, MAX_ROUNDS = 64, MAX_COUNT = 2000 };

/* A sample repeats a short product for about this long. */
static const double sample_seconds = 0.02;
/* A run this long is not much changed by chance. */
static const double long_seconds = 1;
/* A setting this far behind its library's best is not timed further. */
static const double hopeless = 1.4;

struct entry {
    struct contender *contender;
    const struct operands *operands;
    json_t *facts;
    uint64_t checked_hash;
    double latest, samples[MAX_ROUNDS], device_samples[MAX_ROUNDS];
    int rounds;
    bool retired;
};

static bool is_ok(const struct entry *entry)
{
    return status_is(entry->facts, "ok");
}

/* Keeps the reply's facts, the status among them. */
static bool note(struct entry *entry, json_t *reply)
{
    json_object_update_new(entry->facts, reply);
    return is_ok(entry);
}

static vkmat_status compare(const struct entry *entry, vkmat_report *report)
{
    const struct operands *operands = entry->operands;
    if (operands->problem.group) {
        vkmat_attention_args args = operands_attention(operands);
        return vkmat_attention_check(&args, NULL, report);
    }
    vkmat_gemm_args args = operands_args(operands);
    vkmat_status status = vkmat_gemm_check(&args, NULL, report);
    /* ggml rounds for the block formats without being asked, and is timed all the same. */
    const vkmat_type roundings[] = {VKMAT_F16, VKMAT_I8};
    bool may_round = args.b_format && strcmp(entry->contender->library, "vkmat") != 0;
    for (size_t i = 0; may_round && !status && !report->passed && i < COUNT(roundings); i++) {
        args.compute = roundings[i];
        status = vkmat_gemm_check(&args, NULL, report);
    }
    return status;
}

/* Judges the result that was read last. */
static bool check(struct entry *entry)
{
    uint64_t hash = XXH3_64bits(entry->operands->d, entry->operands->d_bytes);
    if (hash == entry->checked_hash)
        return true;
    entry->checked_hash = hash;
    vkmat_report report = VKMAT_REPORT();
    if (compare(entry, &report))
        die(4, "%s", vkmat_error_message());
    return report.passed ||
           note(entry,
                json_pack("{ss so}", "status", "wrong", "message",
                          json_sprintf("%g where %g is right, to within %g", report.worst_actual,
                                       report.worst_expected, report.worst_bound)));
}

static bool run(struct entry *entry, int count)
{
    if (!note(entry, contender_run(entry->contender, count)))
        return false;
    entry->latest = number_of(entry->facts, "seconds");
    return true;
}

static bool first_result(struct entry *entry)
{
    return note(entry, contender_load(entry->contender, entry->operands)) && run(entry, 1) &&
           note(entry, contender_read(entry->contender, entry->operands));
}

/* This run may compile for seconds, so its time never counts. */
static void warm_up(struct entry *entry)
{
    if ((entry->contender->process || note(entry, contender_start(entry->contender, NULL))) &&
        first_result(entry))
        check(entry);
}

static void take_warm_sample(struct entry *entry)
{
    if (!run(entry, (int)fmin(MAX_COUNT, ceil(sample_seconds / entry->latest))))
        return;
    entry->device_samples[entry->rounds] = number_of(entry->facts, "device_seconds");
    entry->samples[entry->rounds++] = entry->latest;
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void take_cold_sample(struct entry *entry)
{
    char cache[] = "/tmp/vkmat-bench-XXXXXX";
    if (!mkdtemp(cache))
        die(4, "could not make %s", cache);
    contender_stop(entry->contender);
    double start = seconds_now();
    bool finished = note(entry, contender_start(entry->contender, cache)) && first_result(entry);
    entry->latest = seconds_now() - start;
    contender_stop(entry->contender);
    nftw(cache, remove_file, 8, FTW_DEPTH | FTW_PHYS);
    if (finished && check(entry))
        entry->samples[entry->rounds++] = entry->latest;
    entry->retired = entry->latest > 3 * long_seconds;
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median_of(double *samples, int count)
{
    qsort(samples, count, sizeof *samples, by_value);
    return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}

static double median(struct entry *entry)
{
    return median_of(entry->samples, entry->rounds);
}

static void retire_hopeless_settings(struct entry *entries, size_t count)
{
    for (struct entry *entry = entries; entry < entries + count; entry++) {
        if (entry->rounds < (entry->latest < long_seconds ? 2 : 1))
            continue;
        for (struct entry *rival = entries; rival < entries + count; rival++)
            if (is_ok(rival) && rival->rounds && rival->operands == entry->operands &&
                !strcmp(rival->contender->library, entry->contender->library) &&
                median(entry) > hopeless * median(rival))
                entry->retired = true;
    }
}

static void run_rounds(const struct field *field, bool cold, struct entry *entries, size_t count)
{
    double deadline = seconds_now() + field->seconds;
    for (int round = 0; round < MAX_ROUNDS; round++) {
        if (round >= field->rounds && seconds_now() > deadline)
            break;
        retire_hopeless_settings(entries, count);
        for (struct entry *entry = entries; entry < entries + count; entry++)
            if (is_ok(entry) && !entry->retired)
                (cold ? take_cold_sample : take_warm_sample)(entry);
    }
}

static json_t *conclude(struct entry *entry, bool cold)
{
    if (!cold && is_ok(entry) && note(entry, contender_read(entry->contender, entry->operands)))
        check(entry);
    /* A worker that has run other cases remembers their peak. */
    if (!cold)
        json_object_del(entry->facts, "peak_bytes");
    json_object_del(entry->facts, "seconds");
    json_object_del(entry->facts, "device_seconds");
    if (is_ok(entry) && entry->device_samples[0] > 0)
        note(entry,
             json_pack("{sf}", "device_seconds", median_of(entry->device_samples, entry->rounds)));
    if (is_ok(entry)) {
        double seconds = median(entry);
        note(entry, json_pack("{sf sf si}", "seconds", seconds, "gflops",
                              problem_flops(&entry->operands->problem) / seconds * 1e-9, "rounds",
                              entry->rounds));
    }
    return entry->facts;
}

static bool takes_part(const struct contender *contender, const struct problem *problem)
{
    if (problem->from_host || problem->fused || problem->scaled || problem->sparse)
        return !strcmp(contender->library, "vkmat");
    if ((problem->group || problem->format) && !contender->runs_models)
        return false;
    if ((problem->routine != GEMM || problem_is_complex(problem)) && !contender->is_blas)
        return false;
    return !contender->absent && (contender->has_coopmat || !problem->coopmat);
}

static struct entry enter(struct contender *contender, const struct operands *operands)
{
    return (struct entry){contender, operands,
                          json_pack("{ss ss* ss}", "library", contender->library, "setting",
                                    contender->setting, "status", "ok")};
}

json_t *measure(struct field *field, const struct bench_case *bench_case)
{
    struct operands operands = cases_operands(&bench_case->problem), baseline = {0};
    struct entry entries[MAX_ENTRIES];
    size_t count = 0;
    if (bench_case->baseline.m) {
        baseline = cases_operands(&bench_case->baseline);
        entries[count++] = enter(&field->baseline, &baseline);
    }
    for (struct contender *contender = field->contenders; contender->library; contender++)
        if (takes_part(contender, &bench_case->problem))
            entries[count++] = enter(contender, &operands);

    for (size_t i = 0; i < count && !bench_case->cold; i++)
        warm_up(&entries[i]);
    run_rounds(field, bench_case->cold, entries, count);

    json_t *record = json_pack(
        "{ss so sb sI s[]}", "name", bench_case->name, "problem",
        problem_to_json(&bench_case->problem), "cold", bench_case->cold, "operand_bytes",
        (json_int_t)((operands.a_bytes + operands.b_bytes) * (operands.problem.fused ? 2 : 1) +
                     operands.d_bytes),
        "entries");
    for (size_t i = 0; i < count; i++) {
        json_t *facts = conclude(&entries[i], bench_case->cold);
        if (entries[i].operands == &baseline) {
            json_object_set_new(facts, "problem", problem_to_json(&baseline.problem));
            json_object_set_new(record, "baseline", facts);
        } else {
            json_array_append_new(json_object_get(record, "entries"), facts);
        }
    }
    operands_free(&operands);
    operands_free(&baseline);
    return record;
}

const json_t *best_entry(const json_t *record, const char *library)
{
    const json_t *best = NULL, *entries = json_object_get(record, "entries");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        if (strcmp(text_of(entry, "library"), library))
            continue;
        if (!best || (status_is(entry, "ok") &&
                      !(number_of(best, "seconds") <= number_of(entry, "seconds"))))
            best = entry;
    }
    return best;
}
