/* The arrays and push constants that the options of `shader` give to a module. */
#ifndef RUN_SHADER_BINDINGS_H
#define RUN_SHADER_BINDINGS_H

#include "shader_file.h"

typedef struct binding_settings {
    text_list inputs, outputs, expected, push;
} binding_settings;

/* A binding, or a device address among the push constants. */
typedef struct shader_slot {
    uint32_t set, binding;
    short_text key;   /* as the JSON and the options spell it: "2", "1.0" or an address's name */
    const char *name; /* of its block; may be "" */
    vkmat_type type;  /* of the block's scalars, unless they differ */
    bool written, optional;
    bool aliased;        /* several blocks share it, and the array's type chooses one */
    vkmat_view array;    /* absent until an option gives it */
    vkmat_view expected; /* of the array's shape, if there is an --expect */
    vkmat_view saved;    /* the type and shape of an --out */
    const char *path;    /* of an --out; NULL to print it */
} shader_slot;

/* The session owns all of it. */
typedef struct shader_data {
    shader_slot *slots;
    uint32_t slot_count;
    void *push;
} shader_data;

outcome shader_bind(tool_session *session, const vkmat_module *module,
                    const binding_settings *settings, shader_data *data);

#endif
