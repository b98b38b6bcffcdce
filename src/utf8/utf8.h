/* Paths and environment variables in UTF-8, on every system.
 *
 * Windows reads a `char` name in the process's legacy code page, which a library cannot choose, so
 * there each name is converted and given to the wide function. This is a header alone, and knows
 * nothing of vkmat, because the libraries and vkmat-run each need a private copy. Every function
 * that fails sets errno. */
#ifndef UTF8_H
#define UTF8_H

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32

#ifndef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#endif
#include <windows.h>

#define UTF8_SEPARATORS "/\\"

/* Sets errno from the last failure of a Win32 call. Always false. */
static inline bool utf8_win32_failed(void)
{
    static const struct {
        DWORD win32;
        int posix;
    } errors[] = {
        {ERROR_FILE_NOT_FOUND, ENOENT},
        {ERROR_PATH_NOT_FOUND, ENOENT},
        {ERROR_INVALID_DRIVE, ENOENT},
        {ERROR_BAD_NETPATH, ENOENT},
        {ERROR_FILE_EXISTS, EEXIST},
        {ERROR_ALREADY_EXISTS, EEXIST},
        {ERROR_DISK_FULL, ENOSPC},
        {ERROR_HANDLE_DISK_FULL, ENOSPC},
        {ERROR_NOT_ENOUGH_MEMORY, ENOMEM},
        {ERROR_OUTOFMEMORY, ENOMEM},
        {ERROR_INVALID_NAME, EINVAL},
        {ERROR_FILENAME_EXCED_RANGE, ENAMETOOLONG},
        {ERROR_NO_UNICODE_TRANSLATION, EILSEQ},
    };
    DWORD last = GetLastError();
    errno = EACCES;
    for (size_t i = 0; i < sizeof errors / sizeof errors[0]; i++)
        if (errors[i].win32 == last)
            errno = errors[i].posix;
    return false;
}

/* The results of these two are to be freed. Bad text is refused: mended, it names another file. */
static inline wchar_t *utf8_to_wide(const char *text)
{
    int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = count ? calloc((size_t)count, sizeof *wide) : NULL;
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    else
        errno = count ? ENOMEM : EILSEQ;
    return wide;
}

static inline char *utf8_from_wide(const wchar_t *wide)
{
    int size = WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide, -1, NULL, 0, NULL, NULL);
    char *text = size ? malloc((size_t)size) : NULL;
    if (text)
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
    else
        errno = size ? ENOMEM : EILSEQ;
    return text;
}

static inline FILE *utf8_fopen(const char *path, const char *mode)
{
    wchar_t *wide_path = utf8_to_wide(path);
    wchar_t *wide_mode = utf8_to_wide(mode);
    FILE *file = wide_path && wide_mode ? _wfopen(wide_path, wide_mode) : NULL;
    free(wide_path);
    free(wide_mode);
    return file;
}

/* CreateFile, shared as on POSIX: others may read, write and remove the file meanwhile. */
static inline HANDLE utf8_create_file(const char *path, DWORD access, DWORD disposition,
                                      DWORD flags)
{
    wchar_t *wide = utf8_to_wide(path);
    if (!wide)
        return INVALID_HANDLE_VALUE;
    DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    HANDLE file = CreateFileW(wide, access, sharing, NULL, disposition, flags, NULL);
    if (file == INVALID_HANDLE_VALUE)
        utf8_win32_failed();
    free(wide);
    return file;
}

static inline bool utf8_remove(const char *path)
{
    wchar_t *wide = utf8_to_wide(path);
    bool removed = wide && (DeleteFileW(wide) || utf8_win32_failed());
    free(wide);
    return removed;
}

static inline bool utf8_mkdir(const char *path)
{
    wchar_t *wide = utf8_to_wide(path);
    bool made = wide && (CreateDirectoryW(wide, NULL) || utf8_win32_failed());
    free(wide);
    return made;
}

/* Windows replaces no file that is open, and a reader or a virus scanner soon lets go. */
static inline bool utf8_move_patiently(const wchar_t *from, const wchar_t *to)
{
    for (DWORD pause_ms = 1; !MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING); pause_ms *= 2) {
        utf8_win32_failed();
        if (errno != EACCES || pause_ms > 256)
            return false;
        Sleep(pause_ms);
    }
    return true;
}

static inline bool utf8_rename(const char *from, const char *to)
{
    wchar_t *wide_from = utf8_to_wide(from);
    wchar_t *wide_to = utf8_to_wide(to);
    bool moved = wide_from && wide_to && utf8_move_patiently(wide_from, wide_to);
    free(wide_from);
    free(wide_to);
    return moved;
}

/* Asks the system, since the host may have another C library, with its own copy of the variables.
 */
static inline bool utf8_getenv(const char *name, char **value)
{
    enum { LONGEST_VALUE = 32768 };
    wchar_t *wide_name = utf8_to_wide(name);
    wchar_t *wide = calloc(LONGEST_VALUE, sizeof *wide);
    bool read = wide_name && wide;
    *value = NULL;
    if (read && GetEnvironmentVariableW(wide_name, NULL, 0)) {
        GetEnvironmentVariableW(wide_name, wide, LONGEST_VALUE);
        *value = utf8_from_wide(wide);
        read = *value != NULL;
    }
    free(wide_name);
    free(wide);
    return read;
}

#else

#include <sys/stat.h>

/* The characters that may end a folder's name in a path. */
#define UTF8_SEPARATORS "/"

static inline FILE *utf8_fopen(const char *path, const char *mode)
{
    return fopen(path, mode);
}

static inline bool utf8_remove(const char *path)
{
    return remove(path) == 0;
}

static inline bool utf8_mkdir(const char *path)
{
    return mkdir(path, 0777) == 0;
}

/* Replaces any file at `to`. */
static inline bool utf8_rename(const char *from, const char *to)
{
    return rename(from, to) == 0;
}

/* `value` is to be freed. It is NULL if the variable is not set, which is no failure. */
static inline bool utf8_getenv(const char *name, char **value)
{
    const char *found = getenv(name);
    *value = found ? malloc(strlen(found) + 1) : NULL;
    if (*value)
        memcpy(*value, found, strlen(found) + 1);
    else if (found)
        errno = ENOMEM;
    return *value || !found;
}

#endif

#endif
