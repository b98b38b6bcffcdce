/* What is available where, and that the table in the docs says the same. */
#include "sources.h"

#include <stdio.h>
#include <string.h>

static vkmat_availability availability_of(const char *name)
{
    vkmat_availability availability = VKMAT_AVAILABILITY();
    assert_ok(vkmat_availability_of(name, &availability));
    return availability;
}

/* From the Khronos specifications, not from the grammar that the code reads. */
static void known_records_are_right(void **state)
{
    (void)state;
    enum { VULKAN = 1 << VKMAT_VULKAN, OPENCL = 1 << VKMAT_OPENCL };
    static const struct {
        const char *name;
        uint32_t first, last, environments;
        const char *capabilities;
    } known[] = {
        {"OpMatrixTimesMatrix", 0, 6, VULKAN, "Matrix"},
        {"OpTranspose", 0, 6, VULKAN, "Matrix"},
        {"GLSL.std.450.MatrixInverse", 0, 6, VULKAN, "Shader"},
        {"OpenCL.std.fma", 0, 6, OPENCL, "Kernel"},
        {"OpOrdered", 0, 6, OPENCL, "Kernel"},
        {"OpFAdd", 0, 6, VULKAN | OPENCL, ""},
        {"OpCooperativeMatrixMulAddKHR", 3, 6, VULKAN,
         "CooperativeMatrixKHR and VulkanMemoryModel"},
        {"Decoration.BufferBlock", 0, 3, VULKAN, "Shader"},
        {"ExecutionMode.LocalSizeId", 2, 6, VULKAN | OPENCL, ""},
        {"OpCopyLogical", 4, 6, VULKAN | OPENCL, ""},
    };
    for (size_t i = 0; i < COUNT(known); i++) {
        vkmat_availability found = availability_of(known[i].name);
        assert_int_equal(found.first_spirv, VKMAT_SPIRV(1, known[i].first));
        assert_int_equal(found.last_spirv, VKMAT_SPIRV(1, known[i].last));
        assert_int_equal(found.environments, known[i].environments);
        assert_string_equal(found.capabilities, known[i].capabilities);
    }
    vkmat_availability storage = availability_of("StorageClass.StorageBuffer");
    assert_int_equal(storage.core_spirv, VKMAT_SPIRV(1, 3));
    assert_non_null(strstr(storage.extensions, "SPV_KHR_storage_buffer_storage_class"));
    assert_refused(vkmat_availability_of("OpMatrixDivide", &storage), VKMAT_ERROR_INVALID,
                   "OpMatrixDivide");
}

/* The cells after the first, as the table has them. */
static void describe(const char *name, char *row, size_t size)
{
    static const char *const places[] = {"", "Vulkan", "OpenCL", "both"};
    vkmat_availability a = availability_of(name);
    char until[32] = "";
    if (a.core_spirv && *a.extensions)
        snprintf(until, sizeof until, " before 1.%u", a.core_spirv >> 8 & 0xFF);
    snprintf(row, size, "| 1.%u to 1.%u | %s | %s | %s%s | %s |\n", a.first_spirv >> 8 & 0xFF,
             a.last_spirv >> 8 & 0xFF, places[a.environments], a.capabilities, a.extensions, until,
             a.vulkan);
}

static void the_table_in_the_docs_is_true(void **state)
{
    (void)state;
    FILE *file = fopen("docs/availability.md", "r");
    assert_non_null(file);
    char line[2048];
    int names = 0;
    int wrong = 0;
    while (fgets(line, sizeof line, file) && strncmp(line, "| name | SPIR-V |", 17) != 0)
        ;
    while (fgets(line, sizeof line, file) && line[0] == '|') {
        char *cells = strchr(line + 1, '|');
        for (char *name = strchr(line, '`'); name && name < cells; names++) {
            char *end = strchr(name + 1, '`');
            *end = '\0';
            char row[2048];
            describe(name + 1, row, sizeof row);
            if (strcmp(row, cells) != 0 && ++wrong)
                print_error("| `%s` %s", name + 1, row);
            name = strchr(end + 1, '`');
        }
    }
    fclose(file);
    assert_int_equal(wrong, 0);
    assert_true(names >= 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_records_are_right),
        cmocka_unit_test(the_table_in_the_docs_is_true),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
