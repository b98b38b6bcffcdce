/* Finding a profile, among the built-in ones or in a file. */
#include "base/array.h"
#include "base/platform.h"
#include "target/json.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_PROFILE = 1 << 20 };

static const struct profile {
    const char *name;
    const unsigned char *json;
} profiles[] = {
#include "profiles.inc"
};

const char *vkmat_target_builtin(uint32_t index)
{
    return index < VM_COUNT(profiles) ? profiles[index].name : NULL;
}

static vkmat_status refuse_name(const char *name, int error)
{
    vm_text known = {0};
    for (size_t i = 0; i < VM_COUNT(profiles); i++)
        vm_text_append(&known, "%s%s", i ? ", " : "", profiles[i].name);
    vm_set_message("'%s' is neither a built-in profile (%s) nor a file that can be read: %s", name,
                   vm_text_chars(&known), strerror(error));
    vm_text_release(&known);
    return VKMAT_ERROR_INVALID;
}

static vkmat_status read_profile(const char *path, FILE *file, vkmat_target **target)
{
    char *json = malloc(LARGEST_PROFILE + 1);
    if (!json)
        return vm_out_of_memory();
    size_t length = fread(json, 1, LARGEST_PROFILE + 1, file);
    vkmat_status status = VKMAT_OK;
    if (ferror(file))
        status = refuse_name(path, errno);
    else if (length > LARGEST_PROFILE)
        status = vm_invalid("%s is too large for a profile: the limit is 1 MiB", path);
    else
        status = vm_target_parse(path, json, length, target);
    free(json);
    return status;
}

vkmat_status vkmat_target_load(const char *name_or_path, vkmat_target **target)
{
    VM_REQUIRE(name_or_path);
    VM_REQUIRE(target);
    for (size_t i = 0; i < VM_COUNT(profiles); i++)
        if (strcmp(name_or_path, profiles[i].name) == 0)
            return vkmat_target_from_json((const char *)profiles[i].json, target);
    FILE *file = vm_file_open(name_or_path, "rb");
    if (!file)
        return refuse_name(name_or_path, errno);
    vkmat_status status = read_profile(name_or_path, file, target);
    fclose(file);
    return status;
}
