/* SPIR-V modules: reading them, and asking what they need and where they can run.
 *
 * A module is valid and immutable, so any number of threads may use it. */
#ifndef VKMAT_MODULE_H
#define VKMAT_MODULE_H

#include <vkmat/view.h>

/* Binary SPIR-V in either byte order, or assembly. Both are copied and validated. */
VKMAT_API vkmat_status vkmat_module_from_spirv(const void *code, size_t bytes,
                                               vkmat_module **module);
VKMAT_API vkmat_status vkmat_module_from_assembly(const char *text, vkmat_module **module);
VKMAT_API void vkmat_module_destroy(vkmat_module *module);

VKMAT_API const uint32_t *vkmat_module_words(const vkmat_module *module, size_t *word_count);
/* Release the text with vkmat_free. */
VKMAT_API vkmat_status vkmat_module_disassemble(const vkmat_module *module, char **text);

/* Succeeds if the module can run on the target. Otherwise VKMAT_ERROR_UNSUPPORTED, and the message
 * lists every unmet need, the instruction that caused it, and what would satisfy it. */
VKMAT_API vkmat_status vkmat_module_gate(const vkmat_module *module, const vkmat_target *target);

#endif
