#define _XOPEN_SOURCE 700 /* for os.h, where this file is empty */

#include "os.h"

#ifdef _WIN32

#include <fcntl.h>
#include <io.h>
#include <shellapi.h>

/* The console outlives the process, and would keep our settings. */
static UINT earlier_code_page;
static DWORD earlier_mode;

static void restore_console(void)
{
    fflush(NULL);
    SetConsoleOutputCP(earlier_code_page);
    SetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), earlier_mode);
}

static void prepare_console(void)
{
    earlier_code_page = GetConsoleOutputCP();
    if (!earlier_code_page || atexit(restore_console))
        return;
    SetConsoleOutputCP(CP_UTF8);
    /* The progress line is cleared with an escape sequence. */
    HANDLE errors = GetStdHandle(STD_ERROR_HANDLE);
    if (GetConsoleMode(errors, &earlier_mode))
        SetConsoleMode(errors, earlier_mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

/* The arguments last as long as the process, as main's own do. */
outcome system_start(int *argc, char ***argv)
{
    prepare_console();
    int count = 0;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    char **words = wide ? calloc((size_t)count + 1, sizeof *words) : NULL;
    outcome result = words ? SUCCESS : out_of_memory();
    for (int i = 0; i < count && result == SUCCESS; i++) {
        words[i] = utf8_from_wide(wide[i]);
        if (!words[i])
            result = errno == EILSEQ ? bad_input("argument %d is not valid Unicode", i)
                                     : out_of_memory();
    }
    LocalFree(wide);
    *argc = count;
    *argv = words;
    return result;
}

/* Told by its name, since opening a pipe to look at it would use up its reader. The full name of
 * NUL, CON or a pipe starts with \\.\ */
static bool is_device(const char *path)
{
    wchar_t full[LONGEST_PATH] = L"";
    wchar_t *wide = utf8_to_wide(path);
    if (wide)
        GetFullPathNameW(wide, LONGEST_PATH, full, NULL);
    free(wide);
    return wcsncmp(full, L"\\\\.\\", 4) == 0;
}

/* Of the file itself, where `path` is a link. */
static bool read_attributes(const char *path, DWORD *attributes)
{
    HANDLE file = utf8_create_file(path, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    BY_HANDLE_FILE_INFORMATION facts = {0};
    bool read = GetFileInformationByHandle(file, &facts) || utf8_win32_failed();
    *attributes = facts.dwFileAttributes;
    CloseHandle(file);
    return read;
}

/* Some volumes cannot name their files, and those have no links either. */
static void follow_links(HANDLE file, destination *to)
{
    wchar_t wide[LONGEST_PATH];
    DWORD length = GetFinalPathNameByHandleW(file, wide, LONGEST_PATH, 0);
    char *path = length && length < LONGEST_PATH ? utf8_from_wide(wide) : NULL;
    if (path && strlen(path) < sizeof to->path)
        memcpy(to->path, path, strlen(path) + 1);
    free(path);
}

bool os_find_destination(const char *path, destination *to)
{
    to->is_stream = is_device(path);
    if (to->is_stream)
        return true;
    DWORD attributes = 0;
    if (!read_attributes(path, &attributes))
        return errno == ENOENT;
    if (attributes & FILE_ATTRIBUTE_DIRECTORY) {
        errno = EISDIR;
        return false;
    }
    HANDLE file = utf8_create_file(path, GENERIC_WRITE, OPEN_EXISTING, 0);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    follow_links(file, to);
    CloseHandle(file);
    return true;
}

bool os_can_create_in(const char *folder)
{
    HANDLE handle =
        utf8_create_file(folder, FILE_ADD_FILE, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
    return handle != INVALID_HANDLE_VALUE && CloseHandle(handle);
}

static HANDLE create_unique(char *path)
{
    char *digits = path + strlen(path) - strlen("XXXXXX");
    for (DWORD attempt = 0;; attempt++) {
        snprintf(digits, sizeof "XXXXXX", "%06lx", (GetCurrentProcessId() + attempt) & 0xFFFFFF);
        HANDLE file = utf8_create_file(path, GENERIC_WRITE, CREATE_NEW, FILE_ATTRIBUTE_NORMAL);
        if (file != INVALID_HANDLE_VALUE || errno != EEXIST || attempt == 0xFFFFFF)
            return file;
    }
}

/* The file takes its rights from its folder. */
FILE *os_create_unique(char *path, unsigned mode)
{
    (void)mode;
    HANDLE handle = create_unique(path);
    if (handle == INVALID_HANDLE_VALUE)
        return NULL;
    int descriptor = _open_osfhandle((intptr_t)handle, _O_WRONLY | _O_BINARY);
    FILE *file = descriptor < 0 ? NULL : _fdopen(descriptor, "wb");
    if (file)
        return file;
    if (descriptor < 0)
        CloseHandle(handle);
    else
        _close(descriptor);
    os_unlink(path);
    return NULL;
}

bool os_sync(FILE *file)
{
    return _commit(_fileno(file)) == 0;
}

/* Here a signal handler runs on a thread of its own, and so may allocate. */
void os_unlink(const char *path)
{
    (void)utf8_remove(path);
}

bool is_regular_file(const char *path)
{
    DWORD attributes = 0;
    return !is_device(path) && read_attributes(path, &attributes) &&
           !(attributes & FILE_ATTRIBUTE_DIRECTORY);
}

double seconds_now(void)
{
    LARGE_INTEGER ticks, frequency;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    return (double)ticks.QuadPart / (double)frequency.QuadPart;
}

#endif
