/* Errors, element types and the conventions that every other header follows.
 *
 * - A function that can fail returns a status. Its output comes last and is set only on success.
 * - A destroy function accepts NULL.
 * - An options struct starts with its size and only ever grows at the end. Zero means the default.
 *   Its VKMAT_...() macro fills in the size: vkmat_gemm_args args = VKMAT_GEMM_ARGS(.a = a, ...);
 * - The library never prints, aborts or exits. */
#ifndef VKMAT_CORE_H
#define VKMAT_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VKMAT_VERSION_MAJOR 0
#define VKMAT_VERSION_MINOR 1
#define VKMAT_VERSION_PATCH 0

#if defined(_WIN32) && defined(VKMAT_BUILDING)
#define VKMAT_EXPORT __declspec(dllexport)
#elif defined(__GNUC__)
#define VKMAT_EXPORT __attribute__((visibility("default")))
#else
#define VKMAT_EXPORT
#endif

#ifdef __cplusplus
#define VKMAT_API extern "C" VKMAT_EXPORT
#else
#define VKMAT_API extern VKMAT_EXPORT
#endif

typedef struct vkmat_buffer vkmat_buffer;
typedef struct vkmat_device vkmat_device;
typedef struct vkmat_module vkmat_module;
typedef struct vkmat_plan vkmat_plan;
typedef struct vkmat_stream vkmat_stream;
typedef struct vkmat_target vkmat_target;
typedef struct vkmat_workspace vkmat_workspace;

typedef enum vkmat_status {
    VKMAT_OK = 0,
    VKMAT_ERROR_INVALID = 1,       /* a bad argument, module or file content */
    VKMAT_ERROR_UNSUPPORTED = 2,   /* valid, but not on this device or SPIR-V version */
    VKMAT_ERROR_MEMORY = 3,        /* out of host or device memory */
    VKMAT_ERROR_DEVICE = 4,        /* no driver, or the driver failed */
    VKMAT_ERROR_DEVICE_LOST = 5,   /* every later call fails too: close the device */
    VKMAT_ERROR_TIMEOUT = 6,       /* the work is still running */
    VKMAT_ERROR_IO = 7,            /* a file could not be read or written */
    VKMAT_ERROR_FINDING = 8,       /* the interpreter found a fault in a shader */
    VKMAT_ERROR_CANCELLED = 9,     /* a progress callback called vkmat_cancel */
    VKMAT_ERROR_NOT_COMPILED = 10, /* it needs a new kernel, and its stream may not compile */
} vkmat_status;

/* The version of the library that is loaded, as "MAJOR.MINOR.PATCH". */
VKMAT_API const char *vkmat_version(void);

/* Why this thread's latest failed call failed. Valid until its next call into vkmat. */
VKMAT_API const char *vkmat_error_message(void);

/* For libraries built on vkmat, such as vkmat_glsl, which fail in the same way. */
VKMAT_API void vkmat_set_error_message(const char *text);

VKMAT_API const char *vkmat_status_name(vkmat_status status);

/* Releases text that the library handed out as a `char **`. */
VKMAT_API void vkmat_free(void *text);

typedef enum vkmat_type {
    VKMAT_TYPE_DEFAULT = 0, /* in a view: the operand is absent */
    VKMAT_F64 = 1,
    VKMAT_F32 = 2,
    VKMAT_F16 = 3,
    VKMAT_BF16 = 4,
    VKMAT_E4M3 = 5, /* OCP: no infinity, largest value 448 */
    VKMAT_E5M2 = 6, /* OCP: has infinities, largest value 57344 */
    VKMAT_I64 = 7,
    VKMAT_U64 = 8,
    VKMAT_I32 = 9,
    VKMAT_U32 = 10,
    VKMAT_I16 = 11,
    VKMAT_U16 = 12,
    VKMAT_I8 = 13,
    VKMAT_U8 = 14,
    VKMAT_I4 = 15, /* two to a byte, the first in the low bits */
    VKMAT_U4 = 16,
    VKMAT_BOOL = 17, /* one byte, 0 or 1 */
    VKMAT_E2M1 = 18, /* OCP's FP4, packed as i4 is: no infinity or NaN, largest value 6 */
    VKMAT_E8M0 = 19, /* OCP's scale: 2^(bits - 127), or NaN. It can be read, but not rounded to */
    VKMAT_C64 = 20,  /* complex: two f32, the real part first */
    VKMAT_C128 = 21, /* two f64 */
} vkmat_type;

/* "f32", "i8" and so on; NULL for a value that names no type. */
VKMAT_API const char *vkmat_type_name(vkmat_type type);
VKMAT_API vkmat_status vkmat_type_parse(const char *name, vkmat_type *type);
/* 0 for a value that names no type. */
VKMAT_API uint32_t vkmat_type_bits(vkmat_type type);
VKMAT_API bool vkmat_type_is_float(vkmat_type type); /* and real */
/* The type of a complex type's two parts. Any other type is its own. */
VKMAT_API vkmat_type vkmat_type_real(vkmat_type type);

/* What <float.h> says of float and double, for any float type. */
typedef struct vkmat_float_info {
    size_t struct_size;
    double epsilon; /* the distance from 1 to the next value */
    double least_normal, largest;
    uint32_t exponent_bits, mantissa_bits; /* without the implicit one */
    uint32_t is_signed;
    uint32_t has_zero; /* and denormals */
    uint32_t has_infinity, has_nan;
} vkmat_float_info;
#define VKMAT_FLOAT_INFO()                                                                         \
    {                                                                                              \
        .struct_size = sizeof(vkmat_float_info)                                                    \
    }
VKMAT_API vkmat_status vkmat_float_describe(vkmat_type type, vkmat_float_info *info);

/* GGUF's block formats, under GGUF's numbers. A block holds a run of values together with their
 * scales, so it is no vkmat_type. An array of blocks is a VKMAT_U8 view, given with its format, in
 * which the axis that the blocks lie along counts bytes and has stride 1. Its lines may start at
 * any byte. A value is the f32 that the format's formula gives. */
typedef enum vkmat_format {
    VKMAT_FORMAT_NONE = 0,
    VKMAT_Q4_0 = 2,
    VKMAT_Q4_1 = 3,
    VKMAT_Q5_0 = 6,
    VKMAT_Q5_1 = 7,
    VKMAT_Q8_0 = 8,
    VKMAT_Q2_K = 10,
    VKMAT_Q3_K = 11,
    VKMAT_Q4_K = 12,
    VKMAT_Q5_K = 13,
    VKMAT_Q6_K = 14,
    VKMAT_IQ4_NL = 20,
    VKMAT_MXFP4 = 39,
} vkmat_format;

typedef struct vkmat_format_info {
    size_t struct_size;
    const char *name;      /* "q4_0", "q4_k" and so on */
    uint32_t block_length; /* in values */
    uint32_t block_bytes;
} vkmat_format_info;
#define VKMAT_FORMAT_INFO()                                                                        \
    {                                                                                              \
        .struct_size = sizeof(vkmat_format_info)                                                   \
    }
VKMAT_API vkmat_status vkmat_format_describe(vkmat_format format, vkmat_format_info *info);
VKMAT_API vkmat_status vkmat_format_parse(const char *name, vkmat_format *format);

/* A SPIR-V version as it stands in a module's header. */
#define VKMAT_SPIRV(major, minor) ((uint32_t)(major) << 16 | (uint32_t)(minor) << 8)

/* Where a module runs: Shader and GLSL.std.450, or Kernel and OpenCL.std. */
typedef enum vkmat_environment {
    VKMAT_VULKAN = 0,
    VKMAT_OPENCL = 1,
} vkmat_environment;

typedef enum vkmat_rounding {
    VKMAT_ROUND_TO_NEAREST_EVEN = 0,
    VKMAT_ROUND_DOWNWARD = 1,
    VKMAT_ROUND_UPWARD = 2,
    VKMAT_ROUND_TOWARD_ZERO = 3,
    VKMAT_ROUND_TO_NEAREST_AWAY = 4,
} vkmat_rounding;

/* With a NaN operand the O forms are false and the U forms true. */
typedef enum vkmat_cmpf {
    VKMAT_CMPF_FALSE = 0,
    VKMAT_CMPF_OEQ = 1,
    VKMAT_CMPF_OGT = 2,
    VKMAT_CMPF_OGE = 3,
    VKMAT_CMPF_OLT = 4,
    VKMAT_CMPF_OLE = 5,
    VKMAT_CMPF_ONE = 6,
    VKMAT_CMPF_ORD = 7,
    VKMAT_CMPF_UEQ = 8,
    VKMAT_CMPF_UGT = 9,
    VKMAT_CMPF_UGE = 10,
    VKMAT_CMPF_ULT = 11,
    VKMAT_CMPF_ULE = 12,
    VKMAT_CMPF_UNE = 13,
    VKMAT_CMPF_UNO = 14,
    VKMAT_CMPF_TRUE = 15,
} vkmat_cmpf;

typedef enum vkmat_cmpi {
    VKMAT_CMPI_EQ = 0,
    VKMAT_CMPI_NE = 1,
    VKMAT_CMPI_SLT = 2,
    VKMAT_CMPI_SLE = 3,
    VKMAT_CMPI_SGT = 4,
    VKMAT_CMPI_SGE = 5,
    VKMAT_CMPI_ULT = 6,
    VKMAT_CMPI_ULE = 7,
    VKMAT_CMPI_UGT = 8,
    VKMAT_CMPI_UGE = 9,
} vkmat_cmpi;

/* How a read-modify-write or a reduction combines two values. MAXIMUMF and MINIMUMF return NaN if
 * either is NaN and order -0 below +0; MAXNUMF and MINNUMF return the other operand. */
typedef enum vkmat_rmw {
    VKMAT_RMW_ADDF = 0,
    VKMAT_RMW_ADDI = 1,
    VKMAT_RMW_ANDI = 2,
    VKMAT_RMW_ASSIGN = 3,
    VKMAT_RMW_MAXIMUMF = 4,
    VKMAT_RMW_MAXNUMF = 5,
    VKMAT_RMW_MAXS = 6,
    VKMAT_RMW_MAXU = 7,
    VKMAT_RMW_MINIMUMF = 8,
    VKMAT_RMW_MINNUMF = 9,
    VKMAT_RMW_MINS = 10,
    VKMAT_RMW_MINU = 11,
    VKMAT_RMW_MULF = 12,
    VKMAT_RMW_MULI = 13,
    VKMAT_RMW_ORI = 14,
    VKMAT_RMW_XORI = 15,
} vkmat_rmw;

/* Each flag permits a liberty with floating point. */
typedef enum vkmat_fastmath {
    VKMAT_FASTMATH_NONE = 0,
    VKMAT_FASTMATH_REASSOC = 1,
    VKMAT_FASTMATH_NNAN = 2,
    VKMAT_FASTMATH_NINF = 4,
    VKMAT_FASTMATH_NSZ = 8,
    VKMAT_FASTMATH_ARCP = 16,
    VKMAT_FASTMATH_CONTRACT = 32,
    VKMAT_FASTMATH_AFN = 64,
    VKMAT_FASTMATH_FAST = 127,
} vkmat_fastmath;

/* Called during long work, on the thread that started it, with a fraction from 0 to 1. */
typedef void (*vkmat_progress_fn)(void *user, const char *activity, double fraction);
/* From inside a progress callback: the call that is reporting stops as soon as it safely can, and
 * fails with VKMAT_ERROR_CANCELLED. Its outputs are then undefined. Anywhere else it does nothing.
 */
VKMAT_API void vkmat_cancel(void);

#endif
