/* SPIR-V modules: reading them, and asking what they need and where they can run.
 *
 * A module is valid and immutable, so any number of threads may use it. It owns the structs and
 * strings that it hands out; those structs only ever grow at the end. A query by index gives NULL
 * past the last. */
#ifndef VKMAT_MODULE_H
#define VKMAT_MODULE_H

#include <vkmat/view.h>

/* Binary SPIR-V in either byte order, of up to 64 MiB. It is copied and validated. */
VKMAT_API vkmat_status vkmat_module_from_spirv(const void *code, size_t bytes,
                                               vkmat_module **module);
/* The version is that of a "; Version: 1.N" comment, else the lowest at which the text is valid. */
VKMAT_API vkmat_status vkmat_module_from_assembly(const char *text, vkmat_module **module);
/* Reads binary SPIR-V, or else assembly, after mending the violations that docs/shaders.md lists.
 * The result is validated like any other. `changes` gets a line for each kind of change, or "";
 * release it with vkmat_free. */
VKMAT_API vkmat_status vkmat_module_repair(const void *code, size_t bytes, vkmat_module **module,
                                           char **changes);
VKMAT_API void vkmat_module_destroy(vkmat_module *module);

VKMAT_API const uint32_t *vkmat_module_words(const vkmat_module *module, size_t *word_count);
/* Release the text with vkmat_free. */
VKMAT_API vkmat_status vkmat_module_disassemble(const vkmat_module *module, char **text);

/* ---- Reflection, of the chosen entry point ---- */

typedef struct vkmat_module_info {
    const char *entry; /* "main" or else the first compute one, unless chosen; "" with none */
    uint64_t shared_size;
    vkmat_environment environment;
    uint32_t spirv;        /* the version in the header */
    uint32_t lowest_spirv; /* that has all of its instructions, given its extensions */
    uint32_t local_size[3];
    uint32_t push_size;
    uint32_t uses_addresses; /* it may follow device addresses */
} vkmat_module_info;
VKMAT_API const vkmat_module_info *vkmat_module_describe(const vkmat_module *module);

/* The names of all its entry points. */
VKMAT_API const char *vkmat_module_entry(const vkmat_module *module, uint32_t index);

typedef enum vkmat_block_kind {
    VKMAT_BLOCK_STORAGE = 0,
    VKMAT_BLOCK_UNIFORM = 1,
    VKMAT_BLOCK_PUSH = 2,
} vkmat_block_kind;

/* A block that the entry point uses. Several may share a binding. A Kernel entry point's pointer
 * parameters are bindings 0, 1, ... of set 0, and its other parameters are push constants. */
typedef struct vkmat_block {
    const char *name, *variable; /* of the block and of its instance; each may be "" */
    vkmat_block_kind kind;
    uint32_t set, binding;
    uint32_t written;
    uint64_t size;   /* in bytes, without a runtime array's elements */
    vkmat_type type; /* of every scalar in it; VKMAT_TYPE_DEFAULT when they differ */
    uint32_t member_count;
} vkmat_block;
VKMAT_API const vkmat_block *vkmat_module_block(const vkmat_module *module, uint32_t index);
/* The blocks that the module declares and the entry point does not use. They need no memory. */
VKMAT_API const vkmat_block *vkmat_module_unused_block(const vkmat_module *module, uint32_t index);
/* The number of its buffers, if it is an array of them; else 0. */
VKMAT_API uint32_t vkmat_block_array_length(const vkmat_block *block);
/* Whether some matrix in it is, so that packing changes the order of an array. */
VKMAT_API bool vkmat_block_is_column_major(const vkmat_block *block);

typedef struct vkmat_member {
    const char *name;
    const char *declaration; /* such as "f32", "f16x4[8]" or, with rows first, "f32x3x4[]" */
    uint64_t scalars;        /* in it, or in one element if it is a runtime array */
    vkmat_type type;         /* as in a block; a device address is VKMAT_U64 */
    uint32_t offset;
    uint32_t array_stride, matrix_stride; /* in bytes; 0 where there is none */
    uint32_t row_major;                   /* rows are those of the source: see vkmat_module_pack */
    uint32_t is_runtime_array;
    uint32_t is_address;   /* it is declared as a pointer */
    uint32_t is_read_only; /* then, whether what it leads to is */
    vkmat_type pointee;    /* then, the type of every scalar that it leads to, as in a block */
    uint32_t reserved;
} vkmat_member;
VKMAT_API const vkmat_member *vkmat_block_member(const vkmat_block *block, uint32_t index);
/* Of a struct, or an array of them: its name, size and members. NULL for any other member. */
VKMAT_API const vkmat_block *vkmat_member_structure(const vkmat_member *member);

/* A place for a device address in the push constants or in a block, outside any runtime array. */
typedef struct vkmat_address {
    const char *name;             /* its path in the block, such as "p", "inner.p" or "p[1]" */
    const vkmat_block *block;     /* that holds it */
    const vkmat_block *structure; /* what it leads to, if that is a struct */
    uint32_t element;             /* of the block, in an array of buffers */
    uint32_t offset;              /* in the block */
    uint32_t binding;             /* that goes with VKMAT_SET_ADDRESS */
    uint32_t is_pointer;          /* else it is a u64, which the shader may or may not follow */
    uint32_t is_read_only;        /* these two are as in a member */
    vkmat_type pointee;
    uint32_t is_loaded; /* 0 if the module certainly never reads it */
    uint32_t reserved;
} vkmat_address;
VKMAT_API const vkmat_address *vkmat_module_address(const vkmat_module *module, uint32_t index);

typedef struct vkmat_spec_constant {
    const char *name;
    vkmat_view value; /* a scalar in host memory */
    uint32_t id;
    uint32_t reserved;
} vkmat_spec_constant;
VKMAT_API const vkmat_spec_constant *vkmat_module_spec_constant(const vkmat_module *module,
                                                                uint32_t index);

/* ---- Specializing, and filling blocks ---- */

/* One element in host memory, which is converted to the constant's type. */
typedef struct vkmat_spec_value {
    uint32_t id;
    uint32_t reserved;
    vkmat_view value;
} vkmat_spec_value;

/* A new module in which these constants have these defaults. `entry` NULL keeps the entry point. */
VKMAT_API vkmat_status vkmat_module_specialize(const vkmat_module *module, const char *entry,
                                               const vkmat_spec_value *values, uint32_t count,
                                               vkmat_module **specialized);

/* Writes a host view, converted by value, into one member of the push constants at `push`. A member
 * goes by its name, or by its position ("0", "1", ...), and one in a struct by a path: "size.n". */
VKMAT_API vkmat_status vkmat_module_set_push(const vkmat_module *module, const char *name,
                                             const vkmat_view *value, void *push, size_t size);

/* The same for the bytes of any block that the entry point uses. */
VKMAT_API vkmat_status vkmat_module_set_member(const vkmat_module *module, const vkmat_block *block,
                                               const char *name, const vkmat_view *value,
                                               void *bytes, size_t size);

/* In place of a descriptor set: memory that the shader reaches through a device address. The
 * binding is that of a vkmat_address, which in the push constants is its offset. */
#define VKMAT_SET_ADDRESS UINT32_MAX

/* Any of these can be joined to a binding's number with |. */
/* One buffer of an array of up to 2048. */
#define VKMAT_BINDING_ELEMENT(index) ((uint32_t)(index) << 16)
/* Pack for this one of the blocks that share the binding, from 0 to 14 in the order of
 * vkmat_module_block. The default is the first with the array's type, else the first. */
#define VKMAT_BINDING_VIEW(index) (((uint32_t)(index) + 1) << 27)
/* The array's bytes are the buffer's, whatever the shader declares. */
#define VKMAT_BINDING_RAW 0x80000000U

/* Between a plain host array and the bytes of a binding's block, as vkmat_dispatch does it.
 *
 * The array's elements, in row-major order, are the block's scalars in the order of declaration.
 * A complex array is a real one with a last axis for its two parts, so it fills an array of vec2.
 * Matrices are indexed [row, column] whatever their layout, and a runtime array takes what is left.
 * In a module from HLSL or Slang, those are the source's rows, which SPIR-V calls columns.
 * Values are converted to the block's types. But an unpadded block of one integer type takes the
 * bits of elements that are no wider than its own, packed, as shaders read f16 or i8 from words. */
VKMAT_API vkmat_status vkmat_module_packed_size(const vkmat_module *module, uint32_t set,
                                                uint32_t binding, const vkmat_view *array,
                                                uint64_t *size);
VKMAT_API vkmat_status vkmat_module_pack(const vkmat_module *module, uint32_t set, uint32_t binding,
                                         const vkmat_view *array, void *bytes, uint64_t size);
VKMAT_API vkmat_status vkmat_module_unpack(const vkmat_module *module, uint32_t set,
                                           uint32_t binding, const void *bytes, uint64_t size,
                                           const vkmat_view *array);

/* ---- The gate ---- */

/* Succeeds if the module can run on the target. Otherwise VKMAT_ERROR_UNSUPPORTED, and the message
 * lists every unmet need, the instruction that caused it, and what would satisfy it. It is
 * VKMAT_ERROR_INVALID if the values of its specialization constants make it invalid. */
VKMAT_API vkmat_status vkmat_module_gate(const vkmat_module *module, const vkmat_target *target);

typedef struct vkmat_need {
    const char *what;   /* such as "capability Float64" */
    const char *cause;  /* such as "%12 = OpTypeFloat" */
    const char *remedy; /* what satisfies it, such as "shaderFloat64" */
} vkmat_need;
VKMAT_API const vkmat_need *vkmat_module_need(const vkmat_module *module, uint32_t index);
/* The gate for one of a module's needs. A refusal's message says what the target has instead. */
VKMAT_API vkmat_status vkmat_need_gate(const vkmat_need *need, const vkmat_target *target);

/* Lists are names joined by " or " and " and ", and "" when empty. */
typedef struct vkmat_availability {
    size_t struct_size;
    uint32_t first_spirv, last_spirv; /* the versions that can use it */
    uint32_t core_spirv;              /* the first that needs no extension; 0 if all do */
    uint32_t environments;            /* a bit for each vkmat_environment that can have it */
    char capabilities[512];
    char extensions[512];
    char vulkan[512]; /* the features that a Vulkan device needs for it */
} vkmat_availability;
#define VKMAT_AVAILABILITY()                                                                       \
    {                                                                                              \
        .struct_size = sizeof(vkmat_availability)                                                  \
    }

/* Of an instruction ("OpTranspose", "GLSL.std.450.Determinant", "OpenCL.std.fma") or an enumerant
 * ("Decoration.BufferBlock", "ExecutionMode.LocalSizeId", "Capability.Float64"). */
VKMAT_API vkmat_status vkmat_availability_of(const char *name, vkmat_availability *availability);

#endif
