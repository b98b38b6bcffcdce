#define _XOPEN_SOURCE 700
#define _FILE_OFFSET_BITS 64

#include "os.h"

#ifndef _WIN32

#include <time.h>
#include <unistd.h>

outcome system_start(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    return SUCCESS;
}

bool os_find_destination(const char *path, destination *to)
{
    mode_t mask = umask(0);
    umask(mask);
    to->mode = 0666 & ~mask;
    struct stat status;
    if (stat(path, &status))
        return errno == ENOENT;
    if (S_ISDIR(status.st_mode)) {
        errno = EISDIR;
        return false;
    }
    to->mode = status.st_mode & 0777;
    to->is_stream = !S_ISREG(status.st_mode);
    return access(path, W_OK) == 0 && (to->is_stream || realpath(path, to->path));
}

bool os_can_create_in(const char *folder)
{
    return access(folder, W_OK | X_OK) == 0;
}

FILE *os_create_unique(char *path, unsigned mode)
{
    int descriptor = mkstemp(path);
    if (descriptor < 0)
        return NULL;
    /* Some file systems have no modes, and the contents matter more. */
    (void)fchmod(descriptor, (mode_t)mode);
    FILE *file = fdopen(descriptor, "wb");
    if (!file) {
        close(descriptor);
        unlink(path);
    }
    return file;
}

bool os_sync(FILE *file)
{
    return fsync(fileno(file)) == 0;
}

void os_unlink(const char *path)
{
    unlink(path);
}

bool is_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
