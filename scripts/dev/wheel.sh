# shellcheck shell=bash
# ./dev wheel
# shellcheck disable=SC2154 # the folders come from ./dev and sdk.sh

# The wheel is built with the oldest Python that it is for, and tried on that and a new one.
wheel_tools=$VKMAT_DEV_DIR/wheel
newest_python=3.14

# conda-forge's shared libarchive needs LZO, which is under the GPL, and libxml2. Linked statically,
# only its code for zip and gzip comes along, with what that needs.
archive_libraries="-L$sdk/lib -Wl,--as-needed -lz -lbz2 -llzma -lzstd -lcrypto -liconv"

build_wheel() {
    local work=$root/build/wheel
    conda_environment wheel python=3.11 pip wheel auditwheel=6 patchelf
    rm -rf "$work"/{plain,repaired} "$root/build/dist"
    mkdir -p "$work"
    say "building in $work"
    "$wheel_tools/bin/python" -m pip wheel --quiet --no-deps --wheel-dir "$work/plain" "$root" \
        --config-settings build-dir="$work/cmake" \
        --config-settings cmake.define.VKMAT_archive_LIBRARY="$sdk/lib/libarchive.a" \
        --config-settings cmake.define.CMAKE_C_STANDARD_LIBRARIES="$archive_libraries" \
        </dev/null >&2 || die 4 "the build failed"
    PATH=$wheel_tools/bin:$PATH auditwheel repair --wheel-dir "$work/repaired" \
        "$work"/plain/*.whl >"$work/auditwheel.log" 2>&1 ||
        die 4 "auditwheel failed: $(tail "$work/auditwheel.log")"
    "$wheel_tools/bin/python" "$root/scripts/finish_wheel.py" "$work"/repaired/*.whl \
        "$root/build/dist" "$sdk" "$VKMAT_DEV_DIR/spirv-headers" "$volk_dir"
}

test_wheel() {
    conda_environment "python-$newest_python" "python=$newest_python"
    select_gguf || die 4 "PyPI's gguf could not be fetched"
    VKMAT_TEST_WHEEL=$(echo "$root"/build/dist/*.whl) \
    VKMAT_TEST_PYTHONS=$wheel_tools/bin/python:$VKMAT_DEV_DIR/python-$newest_python/bin/python \
    VKMAT_TUNING_FILE='' VK_DRIVER_FILES=$(pinned_lavapipe) \
        python3 -m pytest --durations 3 "$root/tests/python/check_wheel.py"
}

run_wheel() {
    [[ $* == '' || $* == --test ]] || die 2 "wheel takes only --test"
    have "${CC:-cc}" || die 4 "no C compiler: install gcc or clang, or set CC"
    find_volk
    use_pinned_sdk
    export_prefixes
    build_wheel
    (($# == 0)) || test_wheel
}
