"""The validator that vkmat links is as new as the GLSL compiler that it links."""

import ctypes
import re
from pathlib import Path

import pytest
from package_helpers import cached

SPV_ENV_UNIVERSAL_1_0 = 0


def capabilities_of_glslang():
    """It installs the copy of SPIR-V's header from which it was built."""
    header = Path(cached("VKMAT_glslang_INCLUDE_DIR"), "glslang/SPIRV/spirv.hpp11")
    if not header.is_file():
        pytest.skip(f"this glslang was installed without {header}")
    body = re.search(r"enum class Capability\b.*?}", header.read_text(), re.DOTALL)[0]
    return {name: int(number) for name, number in re.findall(r"(\w+) = (\d+),", body)}


def unknown_to_spirv_tools(capabilities):
    library = cached("VKMAT_SPIRV-Tools_LIBRARY")
    if library.endswith(".a"):
        pytest.skip(f"{library} is static, so Python cannot load it")
    tools = ctypes.CDLL(library)
    tools.spvContextCreate.restype = ctypes.c_void_p
    context = ctypes.c_void_p(tools.spvContextCreate(SPV_ENV_UNIVERSAL_1_0))

    def parses(number):
        words = (ctypes.c_uint32 * 7)(0x07230203, 0x10000, 0, 1, 0, 2 << 16 | 17, number)
        return tools.spvBinaryParse(context, None, words, ctypes.c_size_t(7), None, None, None) == 0

    unknown = [name for name, number in capabilities.items() if not parses(number)]
    tools.spvContextDestroy(context)
    return unknown


def test_the_validator_knows_every_capability_that_the_compiler_does():
    capabilities = capabilities_of_glslang()
    assert capabilities["CooperativeMatrixKHR"] == 6022
    assert unknown_to_spirv_tools({**capabilities, "Invented": 16000}) == ["Invented"], (
        "SPIRV-Tools is older than glslang; raise its version in scripts/dev/sdk.sh"
    )
