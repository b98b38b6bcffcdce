# shellcheck shell=bash
# Chooses between the system's SDK and the pinned one, and builds with it.
# shellcheck disable=SC2154 # root and jobs come from ./dev

sdk=$VKMAT_DEV_DIR/env
# SPIRV-Tools must know all that glslang can emit: tests/package/test_toolchain.py checks that.
sdk_packages=(
    mesa-lavapipe=26.2.3 libvulkan-headers=1.4.341 libvulkan-loader=1.4.341
    vulkan-validation-layers=1.4.341 spirv-tools=2026.4 glslang=16.6
    jansson=2.15 xxhash=0.8.3 libarchive cmocka=2.0 ninja pkg-config
    python=3.12 numpy ml_dtypes pytest)
# Kept apart, because conda-forge has none as new as those that its SPIRV-Tools will live beside.
spirv_headers=spirv-headers=1.4.350
volk_tag=vulkan-sdk-1.4.321.0
build_dir=$root/build/dev
cmake_options=()

prepend() {
    export "$1=$2${!1:+:${!1}}"
}

append() {
    export "$1=${!1:+${!1}:}$2"
}

# Sets volk_dir: the system's volk, else Debian's package, else the upstream tag.
find_volk() {
    local fetched=$VKMAT_DEV_DIR/volk
    for volk_dir in "${VULKAN_SDK:-/usr}"/include{,/volk} /usr/{,local/}include{,/volk} \
        "$fetched/usr/include" "$fetched"; do
        [[ ! -f $volk_dir/volk.c ]] || return 0
    done
    volk_dir=$fetched/usr/include
    debian_package volk libvulkan-volk-dev && return
    volk_dir=$fetched
    say "fetching into $fetched: volk $volk_tag"
    git clone --quiet --depth 1 --branch "$volk_tag" https://github.com/zeux/volk "$fetched" >&2 ||
        die 4 "could not fetch volk; put volk.c and volk.h in $fetched"
}

system_has_driver() {
    [[ -z ${VK_DRIVER_FILES:-}${VK_ADD_DRIVER_FILES:-} ]] || return 0
    local manifest
    for manifest in {/etc,/usr/share,/usr/local/share,/opt/homebrew/etc}/vulkan/icd.d/*.json; do
        [[ ! -f $manifest ]] || return 0
    done
    return 1
}

# system_will_do tool|tests. CMake is the judge of versions, so they are stated only there.
system_will_do() {
    local verdict=$VKMAT_DEV_DIR/system-builds-$1 trial tests=OFF
    [[ ! -f $verdict ]] || return 0
    have cmake && system_has_driver || return 1
    if [[ $1 == tests ]]; then
        python3 -c 'import ml_dtypes, numpy, pytest' 2>/dev/null || return 1
        tests=ON
    fi
    trial=$(mktemp -d)
    cmake -S "$root" -B "$trial" -DVKMAT_VOLK_DIR="$volk_dir" -DVKMAT_BUILD_TESTS=$tests \
        >"$VKMAT_DEV_DIR/system-sdk.log" 2>&1 && touch "$verdict"
    rm -rf "$trial"
    [[ -f $verdict ]] && return
    say "the system's SDK will not do; $VKMAT_DEV_DIR/system-sdk.log says why"
    return 1
}

cmake_is_recent() {
    have cmake && cmake --version | awk -F '[ .]' 'NR == 1 { exit !($3 * 100 + $4 >= 322) }'
}

use_pinned_sdk() {
    if [[ -x $sdk/bin/cmake ]] || ! cmake_is_recent; then
        sdk_packages+=(cmake)
    fi
    # An environment that holds the headers itself cannot be upgraded.
    ! compgen -G "$sdk/conda-meta/spirv-headers-*" >/dev/null || rm -rf "$sdk" "$sdk.packages"
    conda_environment env "${sdk_packages[@]}"
    conda_environment spirv-headers "$spirv_headers"
    prepend PATH "$sdk/bin"
    # volk opens the loader by name, which a program's own run path does not always reach.
    prepend LD_LIBRARY_PATH "$sdk/lib"
    # Adding lavapipe, and not selecting it, leaves a real GPU in sight.
    append VK_ADD_DRIVER_FILES "$(pinned_lavapipe)"
    append VK_ADD_LAYER_PATH "$sdk/share/vulkan/explicit_layer.d"
    cmake_options+=(-DCMAKE_PREFIX_PATH="$sdk;$VKMAT_DEV_DIR/spirv-headers"
        -DPython3_EXECUTABLE="$sdk/bin/python3")
}

# Where a build that ./dev does not configure, such as pip's, finds the SDK.
export_prefixes() {
    prepend CMAKE_PREFIX_PATH "$volk_dir"
    [[ ! -d $sdk ]] || prepend CMAKE_PREFIX_PATH "$sdk:$VKMAT_DEV_DIR/spirv-headers"
}

# select_sdk tool|tests. Once the pinned SDK exists, it is the one in use.
select_sdk() {
    have "${CC:-cc}" || die 4 "no C compiler: install gcc or clang, or set CC"
    mkdir -p "$VKMAT_DEV_DIR"
    find_volk
    cmake_options=(-DVKMAT_VOLK_DIR="$volk_dir" -DVKMAT_WERROR=ON -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
        -DCMAKE_BUILD_TYPE=Release)
    if [[ -d $sdk ]] || ! system_will_do "$1"; then
        use_pinned_sdk
        cmake_options+=(-DVKMAT_BUILD_PYTHON=ON)
    elif [[ ! -f $VKMAT_DEV_DIR/system-builds-tests ]]; then
        cmake_options+=(-DVKMAT_BUILD_TESTS=OFF)
    fi
    ! have ninja || cmake_options+=(-G Ninja)
    # The OpenCL test is built once ./dev test has fetched PoCL.
    [[ ! -f $VKMAT_DEV_DIR/opencl.packages ]] ||
        cmake_options+=(-DVKMAT_OPENCL_PREFIX="$VKMAT_DEV_DIR/opencl")
}

select_sanitizer() {
    local flags='-O2 -g1' sanitizers=''
    case $1 in
    address) sanitizers=address,undefined ;;
    thread) sanitizers=thread ;;
    esac
    if [[ $sanitizers ]]; then
        build_dir=$root/build/$1 flags='-O1 -g1'
        export ASAN_OPTIONS=${ASAN_OPTIONS:-allocator_may_return_null=1:malloc_context_size=10}
        export UBSAN_OPTIONS=${UBSAN_OPTIONS:-print_stacktrace=1}
        export LSAN_OPTIONS=${LSAN_OPTIONS:-suppressions=\"$root/tests/support/leaks.supp\":print_suppressions=0}
        # On AMD's processors Mesa keeps a table for good, which no suppression can name once the
        # driver has been unloaded.
        export VK_LOADER_DISABLE_DYNAMIC_LIBRARY_UNLOADING=1
        export TSAN_OPTIONS=${TSAN_OPTIONS:-suppressions=\"$root/tests/support/races.supp\"}
    fi
    cmake_options+=(-DCMAKE_C_FLAGS_RELEASE="$flags" -DVKMAT_SANITIZE="$sanitizers")
}

configure() {
    local stamp=$build_dir/dev-options log=$build_dir/configure.log
    local options="$root ${cmake_options[*]}"
    [[ $(cat "$stamp" 2>/dev/null) != "$options" ]] || return 0
    say "configuring $build_dir"
    # The cache would keep the paths of another SDK.
    rm -f "$build_dir/CMakeCache.txt"
    mkdir -p "$build_dir"
    if ! cmake -S "$root" -B "$build_dir" --no-warn-unused-cli "${cmake_options[@]}" >"$log" 2>&1; then
        cat "$log" >&2
        die 4 "CMake failed"
    fi
    printf '%s\n' "$options" >"$stamp"
}

# build [TARGET...]: shows progress on a terminal, and otherwise only what went wrong.
build() {
    configure
    local command=(cmake --build "$build_dir" --parallel "$jobs" ${1:+--target} "$@") output
    if [[ -t 2 ]]; then
        "${command[@]}" </dev/null >&2 || die 4 "the build failed"
    elif ! output=$("${command[@]}" </dev/null 2>&1); then
        grep -v '^\[[0-9/ %]*\]' <<<"$output" >&2
        die 4 "the build failed"
    fi
}
