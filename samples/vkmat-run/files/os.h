/* What system.c needs that POSIX and Windows do differently. A function that fails sets errno. */
#ifndef RUN_OS_H
#define RUN_OS_H

#include "system.h"

#include <limits.h>
#include <signal.h>
#include <utf8.h>

#ifdef _WIN32
enum { LONGEST_PATH = 4096 };
/* "C:name" is a file in the drive's current folder. */
#define OS_FOLDER_ENDS UTF8_SEPARATORS ":"
#define OS_STOPPING_SIGNALS SIGINT, SIGTERM, SIGBREAK
#define OS_FILE_TOO_LARGE_SIGNAL 0
#else
enum { LONGEST_PATH = PATH_MAX };
#define OS_FOLDER_ENDS UTF8_SEPARATORS
#define OS_STOPPING_SIGNALS SIGINT, SIGTERM, SIGHUP, SIGXFSZ
#define OS_FILE_TOO_LARGE_SIGNAL SIGXFSZ
#endif

typedef struct destination {
    char path[LONGEST_PATH]; /* with links followed, so that they stay links */
    unsigned mode;           /* POSIX's permissions */
    bool is_stream;          /* a pipe or a device, which cannot be replaced */
} destination;

/* `to` holds the path already. Fails if something there may not be written: a folder with EISDIR.
 */
bool os_find_destination(const char *path, destination *to);
bool os_can_create_in(const char *folder);

/* Opens a new file for writing, changing the "XXXXXX" at the end of `path` to find a free name. */
FILE *os_create_unique(char *path, unsigned mode);
bool os_sync(FILE *file);
/* Safe in a signal handler, and while the file is open. */
void os_unlink(const char *path);

#endif
