/* What the rest of the process provides: other BLAS libraries, and the error handlers. */
#define _GNU_SOURCE /* RTLD_NEXT, RTLD_NOLOAD and dl_iterate_phdr */
#include "blas/shortcut.h"

#include <ctype.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- The list of libraries. A fork during a walk would leave glibc's lock shut in the child. */

static pthread_mutex_t walking = PTHREAD_MUTEX_INITIALIZER;

static void start_walking(void)
{
    pthread_mutex_lock(&walking);
}

static void stop_walking(void)
{
    pthread_mutex_unlock(&walking);
}

__attribute__((constructor)) static void keep_forks_out_of_walks(void)
{
    pthread_atfork(start_walking, stop_walking, stop_walking);
}

static int walk_libraries(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data)
{
    start_walking();
    int result = dl_iterate_phdr(visit, data);
    stop_walking();
    return result;
}

/* ---- The caller's own BLAS. Plug-ins may each bring one, so it depends on who calls. ---- */

enum { PAGE = 4096 };

static bool in_one_library(const void *first, const void *second)
{
    Dl_info one, other;
    return dladdr(first, &one) && dladdr(second, &other) && one.dli_fbase == other.dli_fbase;
}

static bool is_ours(const void *address)
{
    static char here;
    return in_one_library(address, &here);
}

/* A tracer that stands before this library passes its calls on to it, and must not get them back.
 * After its tail call, the caller seems to be this library. */
static const void *wrapper_of(const char *symbol, const void *caller)
{
    void *process = dlopen(NULL, RTLD_LAZY);
    const void *first = process ? dlsym(process, symbol) : NULL;
    if (process)
        dlclose(process);
    return first && (in_one_library(first, caller) || is_ours(caller)) ? first : NULL;
}

/* In a loaded library or in those that it needs. */
static void *defined_for(const char *path, const char *symbol, const void *wrapper)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return NULL;
    void *address = dlsym(library, symbol);
    dlclose(library);
    return address && address != wrapper && !is_ours(address) ? address : NULL;
}

typedef struct nth_library {
    size_t left;
    char path[FILENAME_MAX];
} nth_library;

static int copy_nth_path(struct dl_phdr_info *library, size_t size, void *data)
{
    (void)size;
    nth_library *nth = data;
    if (nth->left-- > 0)
        return 0;
    (void)snprintf(nth->path, sizeof nth->path, "%s", library->dlpi_name);
    return 1;
}

/* One at a time, since dlopen may not be called while the list is being walked. */
static void *defined_anywhere(const char *symbol, const void *wrapper)
{
    void *address = NULL;
    nth_library nth = {0};
    for (size_t i = 1; !address && walk_libraries(copy_nth_path, &nth); nth.left = i++)
        address = nth.path[0] ? defined_for(nth.path, symbol, wrapper) : NULL;
    return address;
}

/* The dynamic linker's own order. A call through a pointer or from generated code can come from a
 * place that links no BLAS, and then any will do. But not for a batch: the OpenBLAS in NumPy's
 * wheels has 64-bit integers and yet exports that routine under its plain names. */
static vm_blas_function *look_up(const vm_entry *name, const void *caller, bool *is_for_all)
{
    const char *symbol = name->symbol;
    void *address = dlsym(RTLD_NEXT, symbol);
    *is_for_all = address != NULL;
    const void *wrapper = address ? NULL : wrapper_of(symbol, caller);
    Dl_info place;
    if (!address && dladdr(caller, &place))
        address = defined_for(place.dli_fname, symbol, wrapper);
    if (!address && vm_routines[name->routine].family != VM_GEMM_BATCH)
        address = defined_anywhere(symbol, wrapper);
    /* It must outlive the plug-in that loaded it. */
    if (address && dladdr(address, &place))
        (void)dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    (void)dlerror();
    vm_blas_function *function = NULL;
    memcpy(&function, &address, sizeof address);
    return function;
}

static vm_neighbour best_neighbour(const vm_entry *entry, const void *caller, bool *is_for_all)
{
    const vm_entry *name = NULL;
    for (size_t rank = 0; (name = vm_blas_stand_in(entry, rank)); rank++) {
        vm_blas_function *function = look_up(name, caller, is_for_all);
        *is_for_all &= name == entry;
        if (function)
            return (vm_neighbour){function, name};
    }
    return (vm_neighbour){0};
}

static int copy_load_count(struct dl_phdr_info *library, size_t size, void *count)
{
    (void)size;
    *(unsigned long long *)count = library->dlpi_adds;
    return 1;
}

vm_neighbour vm_blas_neighbour(vm_entry *entry, const void *caller)
{
    vm_callers *known = vm_known_callers(entry, caller);
    if (known && known->neighbour.function)
        return known->neighbour;
    /* Where there was no BLAS, a library that has been loaded since may be one. */
    unsigned long long loads = 0;
    walk_libraries(copy_load_count, &loads);
    if (known && known->loads == loads)
        return known->neighbour;
    bool is_for_all = false;
    vm_neighbour found = best_neighbour(entry, caller, &is_for_all);
    if (known && !found.function) {
        known->loads = loads;
        return found;
    }
    /* The new record goes first, and so hides any that it corrects. */
    vm_callers *kept = malloc(sizeof *kept);
    if (!kept)
        return found;
    uintptr_t page = (uintptr_t)caller / PAGE * PAGE;
    *kept = (vm_callers){is_for_all ? 0 : page, is_for_all ? UINTPTR_MAX : page + PAGE - 1, found,
                         entry->callers, loads};
    while (!atomic_compare_exchange_weak(&entry->callers, &kept->next, kept))
        ;
    return found;
}

/* ---- Error handlers. Defining them here would take over every other routine's errors. ---- */

extern void xerbla_(const char *name, const int *position, size_t length) __attribute__((weak));
extern void cblas_xerbla(int position, const char *name, const char *format, ...)
    __attribute__((weak));
/* While this is set, netlib's handlers swap the positions that they are given. */
extern int RowMajorStrg __attribute__((weak));

void vm_blas_report(const vm_entry *entry, int position)
{
    char name[32];
    (void)snprintf(name, sizeof name, entry->is_cblas ? "cblas_%s" : "%-6s",
                   vm_routines[entry->routine].name);
    for (char *letter = name; !entry->is_cblas && *letter; letter++)
        *letter = (char)toupper(*letter);
    if (entry->is_cblas && &RowMajorStrg)
        RowMajorStrg = 0;
    if (entry->is_cblas && cblas_xerbla)
        cblas_xerbla(position, name, "");
    else if (!entry->is_cblas && xerbla_)
        xerbla_(name, &position, strlen(name));
    else
        (void)fprintf(stderr, "vkmat_blas: argument %d of %.*s is not valid\n", position,
                      (int)strcspn(name, " "), name);
}
