/* Targets: profiles, narrowing and the table of broken drivers. */
#define _POSIX_C_SOURCE 200809L

#include "base/platform.h"
#include "support/support.h"
#include "target/target.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static vkmat_target profile(const char *name)
{
    vkmat_target *loaded = NULL;
    assert_ok(vkmat_target_load(name, &loaded));
    vkmat_target target = *loaded;
    vkmat_target_destroy(loaded);
    return target;
}

static uint32_t tuples_of(const vkmat_target *target, vkmat_type a)
{
    uint32_t count = 0;
    for (uint32_t i = 0; vkmat_target_tuple(target, i); i++)
        count += vkmat_target_tuple(target, i)->a == a;
    return count;
}

static void each_profile_says_where_it_came_from_and_survives_json(void **state)
{
    (void)state;
    uint32_t count = 0;
    for (const char *name; (name = vkmat_target_builtin(count)); count++) {
        vkmat_target target = profile(name);
        assert_non_null(strstr(target.source, target.driver_version ? "Captured" : "published"));
        char *json = NULL;
        vkmat_target *reread = NULL;
        assert_ok(vkmat_target_to_json(&target, &json));
        assert_ok(vkmat_target_from_json(json, &reread));
        assert_memory_equal(reread, &target, sizeof target);
        vkmat_target_destroy(reread);
        vkmat_free(json);
    }
    assert_int_equal(count, 13);
}

static void a_version_1_profile_opens(void **state)
{
    (void)state;
    vkmat_target target = profile("tests/target/profile-version-1.json");
    assert_int_equal(target.tuple_count, 6);
    assert_int_equal(target.limit[VM_maxComputeWorkgroupSubgroups], 64);
    assert_true(target.has[VM_cooperativeMatrix] && vm_target_allows_device_scope(&target));
    assert_int_equal(target.limit[VM_maxVectorComponents], 0);
    assert_int_equal(target.nv_tuple_count + target.vector_tuple_count, 0);
}

static void the_profiles_have_their_matrix_units(void **state)
{
    (void)state;
    vkmat_target target = profile("rdna3");
    assert_int_equal(target.tuple_count, 14);
    assert_true(vm_target_allows_subgroup_size(&target, 32));
    assert_true(vm_target_allows_subgroup_size(&target, 64));
    assert_false(vm_target_allows_subgroup_size(&target, 48));
    target = profile("rdna4");
    assert_int_equal(target.tuple_count, 20);
    assert_int_equal(tuples_of(&target, VKMAT_E5M2), 2);
    target = profile("hopper");
    assert_true(tuples_of(&target, VKMAT_BF16) && tuples_of(&target, VKMAT_E4M3));
    assert_int_equal(target.tuples[target.tuple_count - 1].scope, VKMAT_SCOPE_WORKGROUP);
    target = profile("vulkan-1.0-minimum");
    for (size_t i = 0; i < VM_FEATURE_COUNT; i++)
        assert_false(target.has[i]);
}

static void hiding_a_feature_hides_what_depends_on_it(void **state)
{
    (void)state;
    vkmat_target target = profile("hopper");
    assert_ok(vkmat_target_disable(&target, "f16, shaderFloat64,coopmat2,"));
    assert_false(vkmat_target_has(&target, "shaderFloat16") ||
                 vkmat_target_has(&target, "shaderFloat64"));
    assert_int_equal(tuples_of(&target, VKMAT_F16), 0);
    assert_int_equal(tuples_of(&target, VKMAT_I8), 2);
    assert_ok(vkmat_target_disable(&target, "VK_KHR_vulkan_memory_model"));
    assert_false(vkmat_target_has(&target, "shaderFloat8CooperativeMatrix"));
    assert_true(vkmat_target_has(&target, "shaderFloat8"));
    assert_null(vkmat_target_tuple(&target, 0));
    assert_int_equal(target.nv_tuple_count + target.vector_tuple_count, 0);
    target = profile("hopper");
    assert_ok(vkmat_target_disable(&target, "coopmat"));
    assert_true(!target.nv_tuple_count && target.vector_tuple_count);

    for (vm_feature feature = 0; feature < VM_FEATURE_COUNT; feature++) {
        vm_target_unlimited(&target);
        assert_ok(vkmat_target_disable(&target, vm_feature_name(feature)));
        vkmat_target again = target;
        vm_target_settle(&again);
        assert_false(target.has[feature]);
        assert_memory_equal(again.has, target.has, sizeof target.has);
    }
}

static void a_target_can_only_be_narrowed(void **state)
{
    (void)state;
    const vkmat_status invalid = VKMAT_ERROR_INVALID;
    vkmat_target target = profile("apple-m1");
    uint64_t value = 0;
    assert_ok(vkmat_target_restrict(&target, "maxStorageBufferRange=65536"));
    assert_ok(vkmat_target_limit(&target, "maxStorageBufferRange", &value));
    assert_int_equal(value, 65536);
    assert_ok(vkmat_target_set_spirv(&target, VKMAT_SPIRV(1, 3)));

    vkmat_target before = target;
    static const char *const bad[][2] = {
        {"maxPushConstantsSize=64,maxStorageBufferRange=65537", "cannot be loosened"},
        {"minStorageBufferOffsetAlignment=4", "cannot be loosened"},
        {"minStorageBufferOffsetAlignment=48", "not a power of two"},
        {"maxComputeWorkGroupCountX=0", "not from 1"},
        {"maxStorageBufferRange=64k", "whole number, not '64k'"},
        {"maxStorageBufferRange=-1", "whole number"},
        {"maxStorageBufferRange", "NAME=VALUE"},
        {"subgroupSize=16", "subgroup_size option"},
        {"maxSpeed=1", "unknown limit 'maxSpeed'"},
    };
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_refused(vkmat_target_restrict(&target, bad[i][0]), invalid, bad[i][1]);
    assert_refused(vkmat_target_disable(&target, "f16,float16"), invalid, "'float16'");
    assert_refused(vkmat_target_set_spirv(&target, VKMAT_SPIRV(1, 4)), VKMAT_ERROR_UNSUPPORTED,
                   "up to 1.3");
    assert_refused(vkmat_target_set_spirv(&target, 13), invalid, "no SPIR-V version");
    assert_memory_equal(&target, &before, sizeof target);
}

static vkmat_target as_lavapipe(const char *driver_info, uint64_t subgroup_size)
{
    vkmat_target target = profile("rdna3");
    snprintf(target.driver, sizeof target.driver, "llvmpipe");
    snprintf(target.driver_info, sizeof target.driver_info, "%s", driver_info);
    target.limit[VM_subgroupSize] = subgroup_size;
    vm_target_apply_quirks(&target);
    return target;
}

static void broken_drivers_are_kept_off_their_broken_paths(void **state)
{
    (void)state;
    vkmat_target target = as_lavapipe("Mesa 26.2.3 (LLVM 23.1.1)", 8);
    assert_true(target.has[VM_cooperativeMatrix]);
    assert_null(vm_target_withheld(&target, VM_cooperativeMatrix));
    assert_int_equal(target.limit[VM_maxLoopIterations], UINT32_MAX);
    target = as_lavapipe("Mesa 26.2.3 (LLVM 23.1.1)", 16);
    assert_int_equal(target.tuple_count, 0);
    assert_non_null(strstr(vm_target_withheld(&target, VM_cooperativeMatrix), "512-bit"));
    target = as_lavapipe("Mesa 22.3.6 (LLVM 15.0.6)", 8);
    assert_int_equal(target.limit[VM_maxLoopIterations], 65535);
    target = profile("rdna3");
    vm_target_apply_quirks(&target);
    assert_int_equal(target.limit[VM_maxLoopIterations], UINT32_MAX);
}

static void an_extension_that_would_forbid_the_listed_tuples_is_withheld(void **state)
{
    (void)state;
    for (uint64_t most = 0; most <= 32; most += 16) {
        vkmat_target target = profile("rdna3");
        uint32_t tuples = target.tuple_count;
        target.has[VM_VK_NV_cooperative_matrix2] = true;
        target.has[VM_cooperativeMatrixPerElementOperations] = true;
        target.limit[VM_cooperativeMatrixFlexibleDimensionsMaxDimension] = most;
        vm_target_apply_quirks(&target);
        assert_int_equal(target.has[VM_VK_NV_cooperative_matrix2], most >= 16);
        assert_int_equal(target.has[VM_cooperativeMatrixPerElementOperations], most >= 16);
        assert_int_equal(!vm_target_withheld(&target, VM_VK_NV_cooperative_matrix2), most >= 16);
        assert_int_equal(target.tuple_count, tuples);
    }
    vkmat_target without = profile("rdna3");
    vm_target_apply_quirks(&without);
    assert_null(vm_target_withheld(&without, VM_VK_NV_cooperative_matrix2));
}

static vkmat_target saved_and_loaded(const vkmat_target *target)
{
    char *json = NULL;
    vkmat_target *loaded = NULL;
    assert_ok(vkmat_target_to_json(target, &json));
    assert_ok(vkmat_target_from_json(json, &loaded));
    vkmat_target result = *loaded;
    vkmat_target_destroy(loaded);
    vkmat_free(json);
    return result;
}

static void a_profile_gets_the_quirks_of_its_driver(void **state)
{
    (void)state;
    vkmat_target target = profile("rdna3");
    snprintf(target.driver, sizeof target.driver, "llvmpipe");
    snprintf(target.driver_info, sizeof target.driver_info, "Mesa 22.3.6");
    target.limit[VM_subgroupSize] = target.limit[VM_minSubgroupSize] = 16;
    target = saved_and_loaded(&target);
    assert_int_equal(target.tuple_count, 0);
    assert_int_equal(target.limit[VM_maxLoopIterations], 65535);

    assert_ok(vkmat_target_restrict(&target, "maxLoopIterations=100"));
    target = saved_and_loaded(&target);
    assert_int_equal(target.limit[VM_maxLoopIterations], 100);
    assert_non_null(vm_target_withheld(&target, VM_cooperativeMatrix));
}

static void device_scope_is_lacking_only_where_a_profile_says_so(void **state)
{
    (void)state;
    vkmat_target target = profile("hopper");
    assert_ok(vkmat_target_disable(&target, "vulkanMemoryModelDeviceScope"));
    target = saved_and_loaded(&target);
    assert_false(vm_target_allows_device_scope(&target));
    assert_ok(vkmat_target_set_spirv(&target, VKMAT_SPIRV(1, 2)));
    assert_true(vm_target_allows_device_scope(&target));

    json_t *root = json_load_file("src/target/profiles/hopper.json", 0, NULL);
    assert_int_equal(
        json_object_del(json_object_get(root, "features"), "vulkanMemoryModelDeviceScope"), 0);
    char *json = json_dumps(root, 0);
    vkmat_target *silent = NULL;
    assert_ok(vkmat_target_from_json(json, &silent));
    assert_true(silent->has[VM_vulkanMemoryModel] && vm_target_allows_device_scope(silent));
    vkmat_target_destroy(silent);
    free(json);
    json_decref(root);
}

/* A good profile with the value at `key`, in the object `holder` if any, replaced or removed. */
static vkmat_status read_changed(const char *holder, const char *key, const char *value)
{
    json_t *root = json_load_file("src/target/profiles/intel-xe2.json", 0, NULL);
    json_t *object = holder ? json_object_get(root, holder) : root;
    object = json_is_array(object) ? json_array_get(object, 1) : object;
    assert_int_equal(value ? json_object_set_new(object, key, json_loads(value, JSON_DECODE_ANY, 0))
                           : json_object_del(object, key),
                     0);
    char *json = json_dumps(root, 0);
    vkmat_target *target = NULL;
    vkmat_status status = vkmat_target_from_json(json, &target);
    assert_int_equal(status == VKMAT_OK, target != NULL);
    vkmat_target_destroy(target);
    free(json);
    json_decref(root);
    return status;
}

static void a_bad_profile_is_refused_with_the_cause(void **state)
{
    (void)state;
    static const char *const bad[][4] = {
        {NULL, "format", NULL, "not a profile"},
        {NULL, "version", "2", "has version 2"},
        {NULL, "name", "7", "\"name\" must be a string"},
        {NULL, "limits", NULL, "\"limits\" is missing"},
        {NULL, "kind", "\"huge\"", "\"kind\" is 'huge'"},
        {NULL, "vulkan", "\"1.\"", "not a version"},
        {NULL, "vulkan", "\"1.1\"", "does not take SPIR-V 1.6"},
        {NULL, "vendor_id", "-1", "\"vendor_id\" must be a whole number"},
        {NULL, "compute_units", "1.5", "\"compute_units\" must be a whole number"},
        {NULL, "features", "[]", "must be an object"},
        {NULL, "tuples", "{}", "must be an array"},
        {NULL, "nv_tuples", "[{\"m\": 8}]", "NV tuple 0: \"n\" is missing"},
        {NULL, "vector_tuples", "7", "\"vector_tuples\" must be an array of at most 64"},
        {NULL, "vector_tuples", "[{\"input\": \"f16\"}]",
         "vector tuple 0: \"interpretation\" is missing"},
        {"limits", "maxVectorComponents", "-1", "needs maxVectorComponents"},
        {"features", "shaderFloat46", "true", "no feature \"shaderFloat46\""},
        {"features", "shaderFloat64", "1", "true or false"},
        {"limits", "subgroupSize", "0", "subgroupSize is 0"},
        {"limits", "subgroupSize", "64", "must lie from minSubgroupSize"},
        {"limits", "maxStorageBufferRange", "4294967296", "not from 1 to 4294967295"},
        {"limits", "maxPushConstantsSize", NULL, "needs maxPushConstantsSize"},
        {"tuples", "m", "0", "tuple 1: \"m\" must be"},
        {"tuples", "a", "\"f17\"", "tuple 1: unknown type 'f17'"},
        {"tuples", "a", "\"i4\"", "no cooperative matrices of i4"},
        {"tuples", "b", "\"c64\"", "no cooperative matrices of c64"},
        {"tuples", "scope", "\"workgroup\"", "needs \"invocations\""},
    };
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_refused(read_changed(bad[i][0], bad[i][1], bad[i][2]), VKMAT_ERROR_INVALID,
                       bad[i][3]);
    assert_ok(read_changed(NULL, "verify", "[1, 2]"));
}

static vkmat_status load_bytes(const char *bytes, size_t size)
{
    char path[] = "/tmp/vkmat-profile-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    assert_ok(vm_file_replace(path, bytes, size));
    vkmat_target *target = NULL;
    vkmat_status status = vkmat_target_load(path, &target);
    vkmat_target_destroy(target);
    remove(path);
    return status;
}

static void profile_files_are_read_as_they_are_saved(void **state)
{
    (void)state;
    const vkmat_status invalid = VKMAT_ERROR_INVALID;
    vkmat_target target = profile("rdna4");
    char *json = NULL;
    assert_ok(vkmat_target_to_json(&target, &json));
    static char file[(1 << 20) + 1];
    size_t size = (size_t)snprintf(file, sizeof file, "\xEF\xBB\xBF%s\r\n", json);
    vkmat_free(json);
    assert_ok(load_bytes(file, size));
    assert_refused(load_bytes(file, size / 2), invalid, "line ");
    assert_refused(load_bytes(file, 0), invalid, "is not JSON");
    assert_refused(load_bytes("\xFF\xFE{\0}\0", 6), invalid, "UTF-8");
    assert_refused(load_bytes(file, sizeof file), invalid, "1 MiB");
    vkmat_target *loaded = NULL;
    assert_refused(vkmat_target_load("tests", &loaded), invalid, "nor a file that can be read");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_profile_says_where_it_came_from_and_survives_json),
        cmocka_unit_test(a_version_1_profile_opens),
        cmocka_unit_test(the_profiles_have_their_matrix_units),
        cmocka_unit_test(hiding_a_feature_hides_what_depends_on_it),
        cmocka_unit_test(a_target_can_only_be_narrowed),
        cmocka_unit_test(broken_drivers_are_kept_off_their_broken_paths),
        cmocka_unit_test(an_extension_that_would_forbid_the_listed_tuples_is_withheld),
        cmocka_unit_test(a_profile_gets_the_quirks_of_its_driver),
        cmocka_unit_test(device_scope_is_lacking_only_where_a_profile_says_so),
        cmocka_unit_test(a_bad_profile_is_refused_with_the_cause),
        cmocka_unit_test(profile_files_are_read_as_they_are_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
