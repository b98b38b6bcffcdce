/* The chart for the docs: a group of bars for each headline case, on one logarithmic axis. */
#include "report.h"

#include <math.h>

enum { WIDTH = 760, LEFT = 190, RIGHT = 60, TOP = 76, BOTTOM = 40, BAR = 11, GAP = 12 };

static const char *const colours[] = {"#0072b2", "#e69f00", "#009e73", "#999999", "#cc79a7"};

static const struct headline {
    const char *name, *title;
} headlines[] = {
    {"f32-8192", "f32 8192³"},
    {"f16-8192", "f16 8192³"},
    {"f32-256", "f32 256³"},
    {"f32-1024", "f32 1024³"},
    {"f16-1024", "f16 1024³"},
    {"bf16-1024", "bf16 1024³"},
    {"i8-1024", "i8 1024³"},
    {"f64-1024", "f64 1024³"},
    {"f32-ragged", "f32 1000×999×1001"},
    {"f16-gemv", "f16 1×4096×4096"},
    {"f16-8-rows", "f16 8×4096×4096"},
    {"f16-512-rows", "f16 512×4096×4096"},
    {"f32-deep", "f32 64×64×65536"},
    {"f32-batch", "f32 4096 of 16³"},
};

/* NaN where the library has no right result. */
static double gflops_of(const json_t *results, const struct headline *headline, size_t library)
{
    const json_t *records = json_object_get(results, "cases");
    for (size_t i = 0; i < json_array_size(records); i++)
        if (!strcmp(text_of(json_array_get(records, i), "name"), headline->name))
            return number_of(best_entry(json_array_get(records, i), library_names[library].key),
                             "gflops");
    return NAN;
}

/* The axis runs between two powers of ten. */
struct extent {
    int low, high, height;
};

static struct extent extent_of(const json_t *results)
{
    struct extent extent = {0, 1, TOP + BOTTOM};
    for (const struct headline *group = headlines; group < headlines + COUNT(headlines); group++) {
        int bars = 0;
        for (size_t library = 0; library_names[library].key; library++) {
            double power = log10(gflops_of(results, group, library));
            if (isnan(power))
                continue;
            extent.low = (int)fmin(extent.low, floor(power));
            extent.high = (int)fmax(extent.high, ceil(power));
            bars++;
        }
        extent.height += bars ? bars * BAR + GAP : 0;
    }
    return extent;
}

static double length_of(struct extent extent, double power)
{
    return (power - extent.low) / (extent.high - extent.low) * (WIDTH - LEFT - RIGHT);
}

static void write_title(const json_t *results, FILE *svg)
{
    fputs("<text x='16' y='26' font-size='15'>GFLOP/s on ", svg);
    for (const char *c = text_of(results, "device"); *c; c++)
        fprintf(svg, strchr("<>&", *c) ? "&#%d;" : "%c", *c);
    fputs(", logarithmic</text>\n", svg);
    for (int library = 0, x = LEFT; library_names[library].key; library++) {
        if (!json_object_get(json_object_get(results, "libraries"), library_names[library].key))
            continue;
        fprintf(svg, "<rect x='%d' y='44' width='11' height='11' fill='%s'/>", x, colours[library]);
        fprintf(svg, "<text x='%d' y='54'>%s</text>\n", x + 16, library_names[library].title);
        x += 110;
    }
}

static void write_axis(struct extent extent, FILE *svg)
{
    for (int power = extent.low; power <= extent.high; power++) {
        double x = LEFT + length_of(extent, power);
        fprintf(svg, "<path d='M%.1f %dV%d' stroke='#dddddd'/>", x, TOP - 6,
                extent.height - BOTTOM);
        fprintf(svg, "<text x='%.1f' y='%d' text-anchor='middle'>%g</text>\n", x,
                extent.height - BOTTOM + 16, pow(10, power));
    }
}

/* Returns where the next group starts. */
static int write_group(const json_t *results, const struct headline *group, struct extent extent,
                       int top, FILE *svg)
{
    int y = top;
    for (size_t library = 0; library_names[library].key; library++) {
        double gflops = gflops_of(results, group, library);
        if (isnan(gflops))
            continue;
        double length = length_of(extent, log10(gflops));
        fprintf(svg, "<rect x='%d' y='%d' width='%.1f' height='%d' fill='%s'/>", LEFT, y, length,
                BAR - 1, colours[library]);
        fprintf(svg, "<text x='%.1f' y='%d' font-size='10'>%.*f</text>\n", LEFT + length + 4,
                y + BAR - 2, gflops < 100, gflops);
        y += BAR;
    }
    if (y == top)
        return top;
    fprintf(svg, "<text x='%d' y='%d' text-anchor='end'>%s</text>\n", LEFT - 10, (top + y) / 2 + 4,
            group->title);
    return y + GAP;
}

void chart_write(const json_t *results, FILE *svg)
{
    struct extent extent = extent_of(results);
    fprintf(svg,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' "
            "font-family='sans-serif' font-size='12' fill='#222222'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n",
            WIDTH, extent.height);
    write_title(results, svg);
    write_axis(extent, svg);
    int y = TOP;
    for (const struct headline *group = headlines; group < headlines + COUNT(headlines); group++)
        y = write_group(results, group, extent, y, svg);
    fputs("</svg>\n", svg);
}
