"""The build's own guards."""

import pytest
from package_helpers import ROOT, cached, run


def check_layers(source, status):
    layers = "-DLAYERS=base,spirv,ref,vk,ops"
    script = ROOT / "cmake/CheckLayers.cmake"
    return run("cmake", f"-DSOURCE={source}", layers, "-P", script, status=status)


@pytest.mark.parametrize(
    ("layer", "wrong", "right"),
    [
        ("base", '"ops/gemm.h"', '"base/status.h"'),
        ("ref", '"spirv/module.h"', '"base/status.h"'),
        ("spirv", '"../ops/gemm.h"', '"spirv/module.h"'),
        ("ops", "<vulkan/vulkan_core.h>", '"vk/device.h"'),
    ],
)
def test_the_layer_rule(tmp_path, layer, wrong, right):
    file = tmp_path / layer / "file.c"
    file.parent.mkdir()
    file.write_text(f"#include {right}\n")
    check_layers(tmp_path, status=0)
    file.write_text(f"#include {wrong}\n")
    assert f"{layer}/file.c" in check_layers(tmp_path, status=1)


def test_everything_old_or_missing_is_named_at_once(tmp_path):
    (tmp_path / "vulkan").mkdir()
    (tmp_path / "vulkan/vulkan_core.h").write_text(
        "#define VK_HEADER_VERSION 239\n"
        "#define VK_HEADER_VERSION_COMPLETE VK_MAKE_API_VERSION(0, 1, 3, VK_HEADER_VERSION)\n"
    )
    (tmp_path / "jansson.h").write_text('#define JANSSON_VERSION "2.9"\n')
    options = [
        f"-DCMAKE_PREFIX_PATH={cached('CMAKE_PREFIX_PATH')}",
        f"-DVKMAT_SDK_INCLUDE_DIR={tmp_path}",
        f"-DVKMAT_jansson_INCLUDE_DIR={tmp_path}",
        "-DVKMAT_VOLK_DIR=OFF",
    ]
    message = run("cmake", "-S", ROOT, "-B", tmp_path / "build", *options, status=1)
    assert "the Vulkan headers: need 1.4.321 or later, found 1.3.239" in message
    assert "Jansson: need 2.13 or later, found 2.9" in message
    assert "volk.c" in message
