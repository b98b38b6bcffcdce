#include "includes.h"

#include "utf8/utf8.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 64, MOST_INCLUDES = 4096, LARGEST_FILE = 16 << 20 };

typedef struct included {
    glsl_include_result_t result;
    char *text;
    char path[];
} included;

const char *vm_without_mark(const char *text)
{
    static const char mark[] = "\xEF\xBB\xBF";
    return strncmp(text, mark, strlen(mark)) == 0 ? text + strlen(mark) : text;
}

static int release(void *context, glsl_include_result_t *result)
{
    (void)context;
    if (result)
        free(((included *)result)->text);
    free(result);
    return 0;
}

static bool read_text(vm_includes *includes, FILE *stream, included *file)
{
    size_t length = 0;
    for (size_t room = 4096; room <= LARGEST_FILE; room *= 2) {
        char *grown = realloc(file->text, room + 1);
        if (!grown) {
            includes->out_of_memory = true;
            return false;
        }
        file->text = grown;
        length += fread(grown + length, 1, room - length, stream);
        grown[length] = '\0';
        if (memchr(grown, '\0', length)) {
            includes->refusal = "an included file is not UTF-8 text";
            return false;
        }
        if (length < room)
            return !ferror(stream);
    }
    includes->refusal = "an included file is past the limit of 16 MiB";
    return false;
}

/* `name` in the folder that is the first `length` characters of `folder`. */
static glsl_include_result_t *open_in(vm_includes *includes, const char *folder, size_t length,
                                      const char *name)
{
    size_t size = length + strlen(name) + 2;
    included *file = calloc(1, sizeof *file + size);
    if (!file) {
        includes->out_of_memory = true;
        return NULL;
    }
    bool joined = length && folder[length - 1] != '/' && folder[length - 1] != '\\';
    snprintf(file->path, size, "%.*s%s%s", (int)length, folder, joined ? "/" : "", name);
    FILE *stream = utf8_fopen(file->path, "rb");
    bool read = stream && read_text(includes, stream, file);
    if (stream)
        fclose(stream);
    if (!read) {
        release(includes, &file->result);
        return NULL;
    }
    const char *text = vm_without_mark(file->text);
    file->result = (glsl_include_result_t){file->path, text, strlen(text)};
    return &file->result;
}

static bool may_include(vm_includes *includes, size_t depth)
{
    if (depth > DEEPEST)
        includes->refusal = "includes nest more than 64 deep: does a file include itself?";
    else if (++includes->count > MOST_INCLUDES)
        includes->refusal = "there are more than 4096 includes";
    return !includes->refusal;
}

static glsl_include_result_t *from_folders(void *context, const char *name, const char *includer,
                                           size_t depth)
{
    (void)includer;
    vm_includes *includes = context;
    const vkmat_glsl_options *options = includes->options;
    glsl_include_result_t *result = NULL;
    if (!may_include(includes, depth))
        return NULL;
    for (uint32_t i = 0; i < options->include_folder_count && !result; i++)
        result = open_in(includes, options->include_folders[i], strlen(options->include_folders[i]),
                         name);
    return result;
}

/* When this finds nothing, glslang tries the folders. */
static glsl_include_result_t *from_beside(void *context, const char *name, const char *includer,
                                          size_t depth)
{
    vm_includes *includes = context;
    const char *path = depth > 1 ? includer : includes->options->path;
    bool absolute = name[0] == '/' || (name[0] && name[1] == ':');
    size_t length = absolute ? 0 : strlen(path);
    while (length && path[length - 1] != '/' && path[length - 1] != '\\')
        length--;
    return may_include(includes, depth) ? open_in(includes, path, length, name) : NULL;
}

glsl_include_callbacks_t vm_include_callbacks(void)
{
    return (glsl_include_callbacks_t){from_folders, from_beside, release};
}
