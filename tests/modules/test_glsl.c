/* Compiling GLSL. test_inspect.py has the cases that need files of their own. */
#include "sources.h"

#include <string.h>

static const char tiled[] = "#version 450\n"
                            "#include <tiling.glsl>\n"
                            "layout(local_size_x = TILE) in;\n"
                            "void main() {\n"
                            "    bool b = inside(0, 0, WIDTH, 1);\n"
                            "}\n";

static vkmat_status compile_tiled(const char *first, const char *second, vkmat_module **module)
{
    const char *const folders[] = {"tests", "tests/modules/shaders/"};
    const char *const defines[] = {first, second};
    vkmat_glsl_options options =
        VKMAT_GLSL_OPTIONS(.path = "mine.comp", .include_folders = folders,
                           .include_folder_count = 2, .defines = defines, .define_count = 2);
    return vkmat_module_from_glsl(tiled, &options, module);
}

static void defines_and_include_folders_apply(void **state)
{
    (void)state;
    vkmat_module *module = NULL;
    assert_ok(compile_tiled("WIDTH", "TILE=2 * 3", &module));
    assert_int_equal(vkmat_module_describe(module)->local_size[0], 6);
    assert_int_equal(vkmat_module_describe(module)->spirv, VKMAT_SPIRV(1, 0));
    vkmat_module_destroy(module);
}

static void instructions_know_their_file_and_line(void **state)
{
    (void)state;
    vkmat_module *module = NULL;
    char *text = NULL;
    assert_ok(compile_tiled("WIDTH", "UNUSED", &module));
    assert_ok(vkmat_module_disassemble(module, &text));
    assert_non_null(strstr(text, "%1 = OpString \"mine.comp\""));
    assert_non_null(strstr(text, "OpString \"tests/modules/shaders/tiling.glsl\""));
    assert_non_null(strstr(text, "OpLine %1 5 "));
    vkmat_free(text);
    vkmat_module_destroy(module);
}

static void errors_name_the_file_and_line(void **state)
{
    (void)state;
    vkmat_module *module = NULL;
    assert_refused(compile_tiled("A", "B", &module), VKMAT_ERROR_INVALID,
                   "\nmine.comp:5: 'WIDTH' : undeclared identifier");
    assert_refused(compile_tiled("WIDTH", "columns=+", &module), VKMAT_ERROR_INVALID,
                   "shaders/tiling.glsl:5:");
    assert_refused(vkmat_module_from_glsl(tiled, NULL, &module), VKMAT_ERROR_INVALID,
                   "source:2: '#include'");
    assert_refused(vkmat_module_from_glsl("#version 450\n", NULL, &module), VKMAT_ERROR_INVALID,
                   "entry point");
    assert_null(module);
}

static void bad_options_are_refused(void **state)
{
    (void)state;
    vkmat_module *module = NULL;
    static const char *const defines[] = {"", "=1", "2X", "A B", "A=1\n#error", "A=\\"};
    for (size_t i = 0; i < COUNT(defines); i++)
        assert_refused(compile_tiled("WIDTH", defines[i], &module), VKMAT_ERROR_INVALID,
                       "is not NAME or NAME=VALUE");
    assert_refused(compile_tiled("WIDTH", NULL, &module), VKMAT_ERROR_INVALID, "NULL");
    vkmat_glsl_options options = VKMAT_GLSL_OPTIONS(.spirv = VKMAT_SPIRV(2, 0));
    assert_refused(vkmat_module_from_glsl(tiled, &options, &module), VKMAT_ERROR_INVALID, "spirv");
    options.struct_size = 0;
    assert_refused(vkmat_module_from_glsl(tiled, &options, &module), VKMAT_ERROR_INVALID,
                   "struct_size");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defines_and_include_folders_apply),
        cmocka_unit_test(instructions_know_their_file_and_line),
        cmocka_unit_test(errors_name_the_file_and_line),
        cmocka_unit_test(bad_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
