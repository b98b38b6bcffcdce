#include "report.h"

#include <fnmatch.h>
#include <math.h>

/* A figure is NaN where the run lacks what it is made of. */
typedef double figure_fn(const json_t *record, const json_t *ours, const json_t *theirs);

static double speed(const json_t *record, const json_t *ours, const json_t *theirs)
{
    if (json_is_true(json_object_get(record, "cold")) || !status_is(theirs, "ok"))
        return NAN;
    return status_is(ours, "ok") ? number_of(ours, "gflops") / number_of(theirs, "gflops") : 0;
}

static double duration(const json_t *record, const json_t *ours, const json_t *theirs)
{
    (void)record;
    return number_of(ours, "seconds") / number_of(theirs, "seconds");
}

static double scratch(const json_t *record, const json_t *ours, const json_t *theirs)
{
    (void)theirs;
    return number_of(ours, "scratch_bytes") / number_of(record, "operand_bytes");
}

static double bandwidth(const json_t *record, const json_t *ours, const json_t *theirs)
{
    return number_of(record, "operand_bytes") / number_of(ours, "seconds") /
           number_of(theirs, "copy_bytes_per_second");
}

enum { SOFTWARE = 1, GPU = 2 };

static const struct target {
    int devices;
    const char *title, *cases;
    figure_fn *figure;
    const char *against; /* a library, or NULL for the case's baseline */
    double goal;
    bool at_most;
} targets[] = {
    {SOFTWARE, "f32 1024 cubed, against ggml-vulkan", "f32-1024", speed, "ggml", 6},
    {SOFTWARE, "f16 1024 cubed, against ggml-vulkan", "f16-1024", speed, "ggml", 6},
    {SOFTWARE, "f32 1024 cubed, against OpenBLAS", "f32-1024", speed, "openblas", 0.2},
    {SOFTWARE, "cooperative matrices, against ggml's", "f16-coopmat", speed, "ggml", 1.5},
    {SOFTWARE, "GEMV 4096x4096, against ggml-vulkan", "*-gemv", speed, "ggml", 2.5},
    {SOFTWARE, "attention, against ggml's flash attention", "attention-*", speed, "ggml", 3},
    {SOFTWARE | GPU, "ragged, against aligned", "*-ragged", speed, NULL, 0.8},
    {SOFTWARE | GPU, "transposed, against aligned", "*-[nt][nt]", speed, NULL, 0.8},
    {SOFTWARE, "block formats, 1 row, against ggml-vulkan", "q*-1-row", speed, "ggml", 3},
    {SOFTWARE, "block formats, 512 rows, against the same", "q*-512-rows", speed, "ggml", 4},
    {SOFTWARE, "time with block scales, against plain i8", "*-scaled", duration, NULL, 1.5, true},
    {SOFTWARE, "time of 2:4 sparse, against dense", "*-sparse", duration, NULL, 1.5, true},
    {SOFTWARE, "fused SwiGLU and residual, against plain", "*-fused", duration, NULL, 1.1, true},
    {SOFTWARE, "time of SYRK, against GEMM", "*-syrk-2048", duration, NULL, 0.6, true},
    {SOFTWARE, "rate of TRSM, against GEMM", "*-trsm-2048", speed, NULL, 0.6},
    {SOFTWARE, "rate of complex GEMM, against real", "c*-2048", speed, NULL, 0.8},
    {SOFTWARE, "SYRK, against CLBlast", "*-syrk-2048", speed, "clblast", 1},
    {SOFTWARE, "TRSM, against CLBlast", "*-trsm-2048", speed, "clblast", 1},
    {SOFTWARE, "complex GEMM, against CLBlast", "c*-2048", speed, "clblast", 1},
    {SOFTWARE | GPU, "every case, against ggml-vulkan", "*", speed, "ggml", 1},
    {SOFTWARE, "time to a first result, against ggml's", "*-first-result", duration, "ggml", 0.5,
     true},
    {SOFTWARE | GPU, "time for ten times the work", "*-tenfold-*", duration, NULL, 12, true},
    {SOFTWARE | GPU, "scratch memory, against the operands", "*", scratch, NULL, 1, true},
    {GPU, "H100: f16, bf16 8192 cubed, against cuBLAS", "*f16-8192", speed, "cublas", 0.7},
    {GPU, "H100: f32 8192 cubed, against cuBLAS", "f32-8192", speed, "cublas", 0.85},
    {GPU, "H100: GEMV, against copy bandwidth", "*-gemv-16384", bandwidth, "cublas", 0.85},
};

static double figure_of(const struct target *target, const json_t *record)
{
    if (fnmatch(target->cases, text_of(record, "name"), 0))
        return NAN;
    return target->figure(record, best_entry(record, "vkmat"),
                          target->against ? best_entry(record, target->against)
                                          : json_object_get(record, "baseline"));
}

static json_t *judge(const struct target *target, const json_t *records)
{
    double sign = target->at_most ? -1 : 1, worst = NAN;
    const char *worst_case = NULL;
    json_t *missed = json_array();
    int measured = 0;
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        double figure = figure_of(target, record);
        if (isnan(figure))
            continue;
        if (!measured++ || sign * figure < sign * worst) {
            worst = figure;
            worst_case = text_of(record, "name");
        }
        if (sign * figure < sign * target->goal)
            json_array_append_new(missed, json_string(text_of(record, "name")));
    }
    const char *verdict = !measured ? "not measured" : json_array_size(missed) ? "NOT MET" : "met";
    return json_pack("{ss sf ss si so? ss? so}", "target", target->title,
                     target->at_most ? "at_most" : "at_least", target->goal, "verdict", verdict,
                     "cases", measured, "worst", json_real(worst), "worst_case", worst_case,
                     "missed", missed);
}

json_t *targets_judge(const json_t *results)
{
    int device = json_is_true(json_object_get(results, "software")) ? SOFTWARE : GPU;
    json_t *verdicts = json_array();
    for (const struct target *target = targets; target < targets + COUNT(targets); target++)
        if (target->devices & device)
            json_array_append_new(verdicts, judge(target, json_object_get(results, "cases")));
    return verdicts;
}

void targets_print(const json_t *verdicts)
{
    printf("\n%-44s %8s %8s  verdict\n", "target", "goal", "worst");
    for (size_t i = 0; i < json_array_size(verdicts); i++) {
        const json_t *verdict = json_array_get(verdicts, i);
        const json_t *missed = json_object_get(verdict, "missed");
        bool at_most = json_object_get(verdict, "at_most");
        printf("%-44s %s %5.2f ", text_of(verdict, "target"),
               at_most ? "<=" : ">=", number_of(verdict, at_most ? "at_most" : "at_least"));
        if (number_of(verdict, "cases") > 0)
            printf("%8.2f  %s", number_of(verdict, "worst"), text_of(verdict, "verdict"));
        else
            printf("%8s  %s", "", text_of(verdict, "verdict"));
        for (size_t j = 0; j < json_array_size(missed); j++)
            printf("%s %s", j ? "" : ":", json_string_value(json_array_get(missed, j)));
        printf("\n");
    }
}
