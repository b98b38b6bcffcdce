/* What other compilers emit and glslang does not. */
#include "interp/shaders.h"

#include <stdio.h>

/* Four invocations, in which %id is one's number and %own points to its word of binding 0. */
static const char frame[] =
    "; Version: 1.4\n"
    "OpCapability Shader OpCapability Int64 OpCapability VariablePointers\n"
    "OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %%main \"main\" %%index %%data\n"
    "OpExecutionMode %%main LocalSize 4 1 1 OpDecorate %%index BuiltIn LocalInvocationIndex\n"
    "OpDecorate %%words ArrayStride 4 OpDecorate %%word_at ArrayStride 4\n"
    "OpDecorate %%block Block OpMemberDecorate %%block 0 Offset 0\n"
    "OpDecorate %%data DescriptorSet 0 OpDecorate %%data Binding 0\n"
    "%%void = OpTypeVoid %%plain = OpTypeFunction %%void %%bool = OpTypeBool\n"
    "%%u32 = OpTypeInt 32 0 %%u64 = OpTypeInt 64 0 %%f32 = OpTypeFloat 32\n"
    "%%pair = OpTypeVector %%u32 2 %%words = OpTypeRuntimeArray %%u32 %%block = OpTypeStruct "
    "%%words\n"
    "%%block_at = OpTypePointer StorageBuffer %%block %%word_at = OpTypePointer StorageBuffer "
    "%%u32\n"
    "%%input = OpTypePointer Input %%u32 %%index = OpVariable %%input Input\n"
    "%%data = OpVariable %%block_at StorageBuffer %%null = OpConstantNull %%word_at\n"
    "%%c0 = OpConstant %%u32 0 %%c1 = OpConstant %%u32 1 %%c2 = OpConstant %%u32 2\n"
    "%%c3 = OpConstant %%u32 3 %%c32 = OpConstant %%u32 32 %%minus3 = OpConstant %%u32 0xFFFFFFFD\n"
    "%%main = OpFunction %%void None %%plain %%entry = OpLabel %%id = OpLoad %%u32 %%index\n"
    "%%own = OpAccessChain %%word_at %%data %%c0 %%id %%low = OpULessThan %%bool %%id %%c2\n"
    "%s\nOpStore %%own %%result OpReturn OpFunctionEnd\n";

typedef struct snippet {
    const char *name, *body;
    int32_t results[4]; /* word i of the buffer starts as 100 + i */
    const char *finding;
} snippet;

/* clang-format off */
static const snippet snippets[] = {
    {"a chosen pointer is stepped backwards",
     "%far = OpAccessChain %word_at %data %c0 %c32 %next = OpPtrAccessChain %word_at %far %id "
     "%chosen = OpSelect %word_at %low %far %next %back = OpPtrAccessChain %word_at %chosen %minus3 "
     "%result = OpLoad %u32 %back", {129, 129, 131, 132}},
    {"a pointer goes through a phi",
     "%far = OpAccessChain %word_at %data %c0 %c32 OpSelectionMerge %merge None "
     "OpBranchConditional %low %then %merge %then = OpLabel OpBranch %merge %merge = OpLabel "
     "%chosen = OpPhi %word_at %far %then %own %entry %result = OpPtrDiff %u32 %chosen %own",
     {32, 31, 0, 0}},
    {"memory is copied",
     "%far = OpAccessChain %word_at %data %c0 %c32 OpCopyMemory %own %far %result = OpLoad %u32 %own",
     {132, 132, 132, 132}},
    {"a switch has long literals",
     "%wide = OpUConvert %u64 %id %high = OpShiftLeftLogical %u64 %wide %c32 "
     "OpSelectionMerge %merge None OpSwitch %high %merge 0x100000000 %one 0x300000000 %three 2 %one "
     "%one = OpLabel OpBranch %merge %three = OpLabel OpBranch %merge %merge = OpLabel "
     "%result = OpPhi %u32 %c0 %entry %c1 %one %c32 %three", {0, 1, 0, 32}},
    {"a loop is one block",
     "OpBranch %loop %loop = OpLabel %i = OpPhi %u32 %c0 %entry %next %loop "
     "%next = OpIAdd %u32 %i %c1 %more = OpULessThan %bool %i %id OpLoopMerge %merge %loop None "
     "OpBranchConditional %more %loop %merge %merge = OpLabel %result = OpIMul %u32 %i %next",
     {0, 2, 6, 12}},
    {"a remainder has the dividend's sign",
     "%x = OpISub %u32 %minus3 %id %result = OpSRem %u32 %x %c3", {0, -1, -2, 0}},
    {"a modulus has the divisor's sign", "%result = OpSMod %u32 %id %minus3", {0, -2, -1, 0}},
    {"an undefined vector is filled in",
     "%none = OpUndef %pair %half = OpCompositeInsert %pair %c3 %none 1 "
     "%both = OpVectorInsertDynamic %pair %half %id %c0 %which = OpBitwiseAnd %u32 %id %c1 "
     "%result = OpVectorExtractDynamic %u32 %both %which", {0, 3, 2, 3}},
    {"an undefined component is stored",
     "%none = OpUndef %pair %half = OpCompositeInsert %pair %c3 %none 1 "
     "%result = OpCompositeExtract %u32 %half 0", .finding = "an undefined result of OpUndef"},
    {"a null pointer is followed",
     "%chosen = OpSelect %word_at %low %own %null %result = OpLoad %u32 %chosen",
     .finding = "of a null pointer"},
    {"a pointer is stepped out of its buffer",
     "%back = OpPtrAccessChain %word_at %own %minus3 %result = OpLoad %u32 %back",
     .finding = "at offset -12 of binding 0"},
};
/* clang-format on */

static void gives_its_results(void **state)
{
    const snippet *row = *state;
    char text[4096];
    snprintf(text, sizeof text, frame, row->body);
    for (uint32_t i = 0; i < BUFFER_WORDS; i++)
        buffers[0].words[i] = 100 + i;
    vkmat_module *module = NULL;
    assert_ok(vkmat_module_from_assembly(text, &module));
    if (row->finding) {
        assert_refused(interpret(module, (trial){0}), VKMAT_ERROR_FINDING, row->finding);
        return;
    }
    assert_ok(interpret(module, (trial){0}));
    assert_memory_equal(buffers[0].integers, row->results, sizeof row->results);
}

int main(void)
{
    struct CMUnitTest tests[COUNT(snippets)];
    for (size_t i = 0; i < COUNT(snippets); i++)
        tests[i] = (struct CMUnitTest){snippets[i].name, gives_its_results,
                                       .initial_state = (void *)&snippets[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
