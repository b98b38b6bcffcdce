/* Running built programs, on a Vulkan device or an OpenCL one. */
#ifndef TESTS_BUILDER_HARNESS_H
#define TESTS_BUILDER_HARNESS_H

#include "support/support.h"

enum { LOCAL_SIZE = 64, MAX_BUFFERS = 2 };

/* Raw bytes for bindings 0, 1, ...; all of them are read back. */
typedef struct launch {
    struct {
        void *data;
        size_t size;
    } buffers[MAX_BUFFERS];
    const void *push;
    uint32_t push_size;
    uint32_t groups;
} launch;

/* A test's state. OpenCL has no device of vkmat's, and brings its own `run`. */
typedef struct runner {
    vkmat_device *device;
    const vkmat_target *target;
    uint32_t newest_spirv;
    bool has_type[VKMAT_BOOL + 1];
    void (*run)(const struct runner *r, const vkmat_module *module, const launch *work);
} runner;

runner *open_runner(const char *name, const char *disable);
int close_runner(void **state);

/* Whether VKMAT_TEST_THOROUGH asks for the long sweeps. */
bool thorough(void);

/* `spirv` 0 is the runner's default. */
vkmat_builder *start_program(const runner *r, uint32_t spirv, uint32_t local_size);
/* These destroy the builder. */
vkmat_module *finish_program(vkmat_builder *b);
void run_program(const runner *r, vkmat_builder *b, const launch *work);

vkmat_value element_at(vkmat_builder *b, vkmat_value array, uint32_t index);
double number_of(vkmat_type type, uint64_t bits);
uint64_t bits_of(vkmat_type type, double number);
/* Equal bits, or both NaN. */
bool same_number(vkmat_type type, uint64_t x, uint64_t y);

/* A program that computes columns of results from up to three columns of operands. An invocation
 * takes `width` rows at once, as vectors. Every cell is 64 bits wide. */
enum { SHEET_OPERANDS = 3 };
typedef struct sheet {
    const runner *r;
    vkmat_builder *b;
    uint32_t rows, width, columns;
    vkmat_value operands, results, first_row;
    uint64_t *in, *out;
} sheet;

sheet start_sheet(const runner *r, uint32_t rows, uint32_t width);
uint64_t *sheet_operand(const sheet *s, uint32_t column, uint32_t row);
vkmat_value sheet_read(const sheet *s, uint32_t column, vkmat_type type);
void sheet_write(sheet *s, vkmat_value value);
void run_sheet(sheet *s);
uint64_t sheet_result(const sheet *s, uint32_t column, uint32_t row);
void release_sheet(sheet *s);

#endif
