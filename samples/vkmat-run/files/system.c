#define _XOPEN_SOURCE 700    /* NOLINT(*-reserved-identifier,cert-dcl*) */
#define _FILE_OFFSET_BITS 64 /* NOLINT(*-reserved-identifier,cert-dcl*) */

#include "system.h"

#include "array.h"
#include "os.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A full disk or a failing one is the system's fault; a wrong path is the user's. */
static outcome system_error(const char *action)
{
    bool ours =
        errno == ENOSPC || errno == EIO || errno == ENOMEM || errno == EFBIG || errno == EPIPE;
#ifdef EDQUOT
    ours |= errno == EDQUOT;
#endif
    return fail(ours ? SYSTEM_FAILED : BAD_INPUT, "cannot %s: %s", action, strerror(errno));
}

static outcome read_pipe(FILE *file, byte_source *source)
{
    for (size_t capacity = 65536; !feof(file); capacity *= 2) {
        vkmat_view so_far = {.type = VKMAT_U8, .rank = 1, .shape = {(int64_t)source->size}};
        uint64_t bytes = 0;
        TRY(array_size(&so_far, &bytes));
        char *grown = realloc((void *)source->memory, capacity);
        if (!grown)
            return out_of_memory();
        source->memory = grown;
        source->size += fread(grown + source->size, 1, capacity - (size_t)source->size, file);
        if (ferror(file))
            return system_error("read");
    }
    return SUCCESS;
}

outcome source_open(const char *path, byte_source *source)
{
    *source = (byte_source){0};
    FILE *file = utf8_fopen(path, "rb");
    if (!file)
        return system_error("open");
    struct stat status;
    outcome result = fstat(fileno(file), &status) ? system_error("read") : SUCCESS;
    if (result == SUCCESS && S_ISREG(status.st_mode)) {
        *source = (byte_source){.file = file, .size = (uint64_t)status.st_size};
        return SUCCESS;
    }
    if (result == SUCCESS)
        result = S_ISCHR(status.st_mode) && !isatty(fileno(file))
                     ? bad_input("this is a device, not a file")
                     : read_pipe(file, source);
    fclose(file);
    if (result != SUCCESS)
        source_close(source);
    return result;
}

void source_close(byte_source *source)
{
    if (source->file)
        fclose(source->file);
    free((void *)source->memory);
    *source = (byte_source){0};
}

outcome source_read(const byte_source *source, uint64_t offset, void *data, uint64_t bytes)
{
    if (offset > source->size || bytes > source->size - offset)
        return bad_input("truncated: it ends at byte %" PRIu64 ", but needs %" PRIu64
                         " bytes from byte %" PRIu64,
                         source->size, bytes, offset);
    if (bytes == 0)
        return SUCCESS;
    if (!source->file) {
        memcpy(data, (const char *)source->memory + offset, (size_t)bytes);
        return SUCCESS;
    }
    if (fseeko(source->file, (off_t)offset, SEEK_SET) == 0 &&
        fread(data, 1, (size_t)bytes, source->file) == bytes)
        return SUCCESS;
    return feof(source->file) ? bad_input("it shrank while it was read") : system_error("read");
}

outcome source_text(const byte_source *source, uint64_t offset, uint64_t bytes, char **text)
{
    vkmat_view copy = {.type = VKMAT_U8, .rank = 1, .shape = {(int64_t)bytes + 1}};
    if (offset > source->size || bytes > source->size - offset)
        return source_read(source, offset, NULL, bytes);
    TRY(array_allocate(&copy, &copy));
    outcome result = source_read(source, offset, copy.host, bytes);
    if (result == SUCCESS)
        *text = copy.host;
    else
        array_release(&copy);
    return result;
}

/* The file being written, which an interruption removes. */
static char unfinished[LONGEST_PATH + 32];

static void remove_unfinished(int signal_number)
{
    os_unlink(unfinished); /* NOLINT(bugprone-signal-handler): it is unlink, which is safe here */
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void guard_unfinished(bool on)
{
    static const int signals[] = {OS_STOPPING_SIGNALS};
    static void (*before[COUNT(signals)])(int);
    for (size_t i = 0; i < COUNT(signals); i++) {
        if (on)
            before[i] = signal(signals[i], SIG_IGN);
        if (!on)
            signal(signals[i], before[i]);
        else if (before[i] != SIG_IGN && signals[i] != OS_FILE_TOO_LARGE_SIGNAL)
            signal(signals[i], remove_unfinished);
    }
}

static outcome write_and_close(FILE *file, bool sync, file_writer *write, const void *context)
{
    outcome result = write(file, context);
    if (result == SUCCESS && (ferror(file) || fflush(file) || (sync && !os_sync(file))))
        result = system_error("write");
    if (fclose(file) && result == SUCCESS)
        result = system_error("write");
    return result;
}

static outcome find_destination(const char *path, destination *to)
{
    *to = (destination){0};
    if (!*path || strlen(path) >= sizeof to->path)
        return bad_input("cannot write: the name is %s", *path ? "too long" : "empty");
    memcpy(to->path, path, strlen(path) + 1);
    if (os_find_destination(path, to))
        return SUCCESS;
    return errno == EISDIR ? bad_input("cannot write: it is a folder") : system_error("write");
}

const char *base_name(const char *path)
{
    for (const char *separator; (separator = strpbrk(path, OS_FOLDER_ENDS));)
        path = separator + 1;
    return path;
}

static int folder_length(const char *path)
{
    return (int)(base_name(path) - path);
}

static outcome replace_file(const destination *to, file_writer *write, const void *context)
{
    snprintf(unfinished, sizeof unfinished, "%.*s.vkmat-XXXXXX", folder_length(to->path), to->path);
    FILE *file = os_create_unique(unfinished, to->mode);
    if (!file)
        return system_error("write");
    outcome result = write_and_close(file, true, write, context);
    if (result == SUCCESS && !utf8_rename(unfinished, to->path))
        result = system_error("write");
    if (result != SUCCESS)
        os_unlink(unfinished);
    return result;
}

outcome write_whole(const char *path, file_writer *write, const void *context)
{
    destination to;
    TRY(find_destination(path, &to));
    if (to.is_stream) {
        FILE *file = utf8_fopen(path, "wb");
        return file ? write_and_close(file, false, write, context) : system_error("write");
    }
    unfinished[0] = '\0';
    guard_unfinished(true);
    outcome result = replace_file(&to, write, context);
    guard_unfinished(false);
    return result;
}

static outcome write_source(FILE *file, const void *context)
{
    const byte_source *bytes = context;
    fwrite(bytes->memory, 1, (size_t)bytes->size, file);
    return SUCCESS;
}

outcome write_bytes(const char *path, const void *data, size_t bytes)
{
    return write_whole(path, write_source, &(byte_source){.memory = data, .size = bytes});
}

outcome can_write(const char *path)
{
    destination to;
    TRY(find_destination(path, &to));
    to.path[folder_length(to.path)] = '\0';
    if (!to.is_stream && !os_can_create_in(*to.path ? to.path : "."))
        return system_error("write");
    return SUCCESS;
}

bool stderr_is_terminal(void)
{
    return isatty(STDERR_FILENO);
}

const char *environment_variable(const char *name)
{
    static char *value;
    free(value);
    (void)utf8_getenv(name, &value);
    return value ? value : "";
}
