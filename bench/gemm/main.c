/* vkmat-bench: times matrix products in vkmat and in other libraries, interleaved and checked. */
#include "libraries/library.h"
#include "report.h"

#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const char usage[] =
    "usage: vkmat-bench [OPTION...] [CASE...]\n"
    "\n"
    "A CASE is a name or a pattern, such as f32-1024 or '*-gemv'. The default is every case that\n"
    "suits the device, which VKMAT_DEVICE chooses.\n"
    "\n"
    "  --list          print the cases\n"
    "  --against L,... ggml, clblast, openblas, cublas or none; default: all that are present\n"
    "  --rounds N      time each case at least N times; default 3\n"
    "  --seconds S     and go on until it has had S seconds; default 0.5\n"
    "  --stop-after S  start no case after S seconds\n"
    "  --json FILE     save every figure, after each case\n"
    "  --chart FILE    draw the headline cases as SVG\n"
    "\n"
    "Exits with 1 if vkmat failed or gave a wrong result.\n";

#define NO_COOPMAT "GGML_VK_DISABLE_COOPMAT=1", "GGML_VK_DISABLE_COOPMAT2=1"

static struct contender contenders[] = {
    {"vkmat", .has_coopmat = true, .runs_models = true, .is_blas = true},
    {"ggml", "default", .has_coopmat = true, .runs_models = true},
    {"ggml", "no cooperative matrices", {NO_COOPMAT}, .runs_models = true},
    {"ggml",
     "no cooperative matrices or f16",
     {NO_COOPMAT, "GGML_VK_DISABLE_F16=1"},
     .runs_models = true},
    {"clblast", .is_blas = true},
    /* By default its idle threads spin for a tenth of a second, on the next contender's time. */
    {"openblas", NULL, {"OPENBLAS_THREAD_TIMEOUT=22"}, .is_blas = true},
    {"cublas"},
    {0}};

struct options {
    struct field field;
    const char *json, *chart;
    char **patterns;
    double deadline;
    bool list;
};

static void keep_only(char *libraries)
{
    for (struct contender *contender = contenders + 1; contender->library; contender++)
        contender->absent = true;
    for (char *name = strtok(libraries, ","); name; name = strtok(NULL, ",")) {
        bool known = !strcmp(name, "none");
        for (struct contender *contender = contenders; contender->library; contender++)
            if (!strcmp(contender->library, name))
                known = true, contender->absent = false;
        if (!known)
            die(2, "no library is called '%s'; see --help", name);
    }
}

static double number_between(const char *option, const char *text, double low, double high)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= low && value <= high))
        die(2, "%s takes a number from %g to %g, not '%s'", option, low, high, text);
    return value;
}

static struct options read_options(int argc, char **argv)
{
    static const struct option known[] = {{"list", no_argument, NULL, 'l'},
                                          {"against", required_argument, NULL, 'a'},
                                          {"rounds", required_argument, NULL, 'r'},
                                          {"seconds", required_argument, NULL, 's'},
                                          {"json", required_argument, NULL, 'j'},
                                          {"chart", required_argument, NULL, 'c'},
                                          {"stop-after", required_argument, NULL, 'd'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    struct options options = {{contenders, {"vkmat"}, .rounds = 3, .seconds = 0.5},
                              .deadline = INFINITY};
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (option == 'l')
            options.list = true;
        else if (option == 'a')
            keep_only(optarg);
        else if (option == 'r')
            options.field.rounds = (int)number_between("--rounds", optarg, 1, 64);
        else if (option == 's')
            options.field.seconds = number_between("--seconds", optarg, 0, 3600);
        else if (option == 'd')
            options.deadline = seconds_now() + number_between("--stop-after", optarg, 0, 1e6);
        else if (option == 'j')
            options.json = optarg;
        else if (option == 'c')
            options.chart = optarg;
        else if (option == 'h')
            exit(fputs(usage, stdout) < 0);
        else
            die(2, "see --help");
    }
    options.patterns = argv + optind;
    return options;
}

static void require_matches(char **patterns, const struct bench_case *cases, size_t count)
{
    for (; *patterns; patterns++) {
        size_t i = 0;
        while (i < count && fnmatch(*patterns, cases[i].name, 0))
            i++;
        if (i == count)
            die(2, "no case matches '%s'; --list prints them", *patterns);
    }
}

/* A software driver gets a GPU's case only when it is named in full. */
static bool is_chosen(const struct bench_case *bench_case, char **patterns, bool software)
{
    bool suits = !software || !bench_case->gpu_only;
    if (!*patterns)
        return suits;
    for (; *patterns; patterns++)
        if (suits ? !fnmatch(*patterns, bench_case->name, 0) : !strcmp(*patterns, bench_case->name))
            return true;
    return false;
}

static void print_case(const struct bench_case *bench_case)
{
    const struct problem *p = &bench_case->problem;
    if (p->group) {
        printf("%-20s %4d heads on %d of width %d, %d queries, %d keys\n", bench_case->name,
               p->batch * p->group, p->batch, p->k, p->m, p->n);
        return;
    }
    printf("%-20s %4d of M=%-5d N=%-5d K=%-5d %c%c%s\n", bench_case->name, p->batch, p->m, p->n,
           p->k, p->trans_a ? 't' : 'n', p->trans_b ? 't' : 'n',
           bench_case->gpu_only ? "  GPUs only" : "");
}

/* Finds the device and the libraries that are present. */
static json_t *begin_results(void)
{
    struct contender scout = {"device"};
    json_t *device = contender_start(&scout, NULL), *libraries = json_object();
    contender_stop(&scout);
    if (!status_is(device, "ok"))
        die(4, "%s", text_of(device, "message"));
    if (json_object_get(device, "index"))
        setenv("GGML_VK_VISIBLE_DEVICES", text_of(device, "index"), true);

    for (struct contender *contender = contenders; contender->library; contender++) {
        if (contender->absent)
            continue;
        json_t *greeting = contender_start(contender, NULL);
        contender->absent = !status_is(greeting, "ok") && contender != contenders;
        if (!contender->absent)
            json_object_set(libraries, contender->library, greeting);
        else
            fprintf(stderr, "without %s: %s\n", contender->library, text_of(greeting, "message"));
        json_decref(greeting);
    }
    json_t *results = json_pack(
        "{si ss sO sO si so s[]}", "version", 1, "vkmat", vkmat_version(), "device",
        json_object_get(device, "device"), "software", json_object_get(device, "software"),
        "processors", (int)sysconf(_SC_NPROCESSORS_ONLN), "libraries", libraries, "cases");
    json_decref(device);
    return results;
}

static void write_json(const json_t *results, FILE *file)
{
    json_dumpf(results, file, JSON_INDENT(1) | JSON_REAL_PRECISION(6));
    fputc('\n', file);
}

/* Whole or not at all, since a run may be stopped at any time. */
static void save(const json_t *results, const char *path, void (*write)(const json_t *, FILE *))
{
    if (!path)
        return;
    json_t *partial = json_sprintf("%s.partial", path);
    FILE *file = partial ? fopen(json_string_value(partial), "w") : NULL;
    if (file)
        write(results, file);
    if (!file || ferror(file) || fclose(file) || rename(json_string_value(partial), path))
        die(4, "could not write %s: %s", path, strerror(errno));
    json_decref(partial);
}

static bool went_wrong(const json_t *entry)
{
    return entry && !status_is(entry, "ok") && !status_is(entry, "unsupported");
}

static int run_cases(struct options *options, const struct bench_case *cases, size_t count)
{
    json_t *results = begin_results();
    bool software = json_is_true(json_object_get(results, "software")), wrong = false;
    table_print_heading(results);
    for (size_t i = 0; i < count; i++) {
        if (!is_chosen(&cases[i], options->patterns, software))
            continue;
        if (seconds_now() > options->deadline) {
            printf("out of time before %s\n", cases[i].name);
            break;
        }
        json_t *record = measure(&options->field, &cases[i]);
        table_print_case(results, record);
        wrong |= went_wrong(best_entry(record, "vkmat")) ||
                 went_wrong(json_object_get(record, "baseline"));
        json_array_append_new(json_object_get(results, "cases"), record);
        json_object_set_new(results, "targets", targets_judge(results));
        save(results, options->json, write_json);
    }
    targets_print(json_object_get(results, "targets"));
    save(results, options->chart, chart_write);
    json_decref(results);
    for (struct contender *contender = contenders; contender->library; contender++)
        contender_stop(contender);
    contender_stop(&options->field.baseline);
    return wrong;
}

int main(int argc, char **argv)
{
    if (argc == 3 && !strcmp(argv[1], "--worker"))
        return worker_serve(argv[2]);
    contender_program = argv[0];
    struct options options = read_options(argc, argv);
    static struct bench_case cases[MAX_CASES];
    size_t count = cases_list(cases);
    require_matches(options.patterns, cases, count);
    if (options.list) {
        for (size_t i = 0; i < count; i++)
            if (is_chosen(&cases[i], options.patterns, false))
                print_case(&cases[i]);
        return 0;
    }
    /* A worker that dies must not take the benchmark with it. */
    signal(SIGPIPE, SIG_IGN);
    return run_cases(&options, cases, count);
}
