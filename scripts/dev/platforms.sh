# shellcheck shell=bash
# ./dev platforms: builds for the systems, and with the compilers, that the usual build does not.
# Nothing here is optimised, which would take several times as long.
# shellcheck disable=SC2154,SC2034 # the folders and options are shared with ./dev and sdk.sh

# require_program PROGRAM DEBIAN-PACKAGE
require_program() {
    have "$1" || die 4 "$1 is not installed; Debian has it in $2"
}

# select_platform NAME CMAKE-OPTION...: the pinned SDK, and a build folder of its own.
select_platform() {
    find_volk
    use_pinned_sdk
    build_dir=$root/build/$1
    cmake_options+=(-G Ninja -DVKMAT_WERROR=ON -DCMAKE_BUILD_TYPE=Plain "${@:2}")
}

# Relative to the build folder.
object_files() {
    ninja -C "$build_dir" -t targets all | sed -n 's/: C_COMPILER__.*//p'
}

# ---- clang: every source file, tests included, is parsed and none is compiled ----

platform_clang() {
    local objects
    require_program clang clang
    find_volk
    select_platform clang -DCMAKE_C_COMPILER=clang -DCMAKE_C_FLAGS_PLAIN=-fsyntax-only \
        -DCMAKE_C_COMPILER_LAUNCHER= -DVKMAT_VOLK_DIR="$volk_dir"
    configure
    # A new source file becomes a target only when CMake has run again.
    build build.ninja
    objects=$(object_files)
    # shellcheck disable=SC2086 # a list of names
    build ${objects:?the build has no C files}
    say "clang: no warning in $(wc -l <<<"$objects") files"
}

# ---- Windows: compiled and linked with mingw-w64, and not run ----

mingw=x86_64-w64-mingw32

# The C library's and Win32's calls that take a name in the legacy code page. See src/utf8/utf8.h.
legacy_calls='_?(f?open|freopen|creat|remove|unlink|rename|mkdir|rmdir|chdir|chmod|access|getenv|'
legacy_calls+='putenv|stat(32|64|i64|64i32)?|fullpath|mkstemp|mktemp|opendir|popen|system)(_s|64)?|'
legacy_calls+='json_(load|dump)_file|archive_(read|write)_open_filename|[A-Z][A-Za-z]+A'

# The SDK has no libraries for Windows. Linking needs only their functions' names, which are the
# same as on Linux.
make_import_libraries() {
    local folder=$1 name
    [[ ! -d $folder ]] || return 0
    mkdir -p "$folder.new/lib" "$folder.new/include"
    for name in SPIRV-Tools-shared jansson glslang glslang-default-resource-limits vulkan archive; do
        nm -D --defined-only --without-symbol-versions "$sdk/lib/lib$name.so" |
            awk 'BEGIN { print "EXPORTS" } $2 == "T" && $3 !~ /^_/ { print $3 }' >"$folder.new/$name.def"
        "$mingw-dlltool" --input-def "$folder.new/$name.def" --dllname "$name.dll" \
            --output-lib "$folder.new/lib/lib$name.dll.a" --temp-prefix "$folder.new/$name"
    done
    # Its own folder may be /usr/include, with the headers of Linux.
    cp "$volk_dir"/volk.[ch] "$folder.new/include"
    mv "$folder.new" "$folder"
}

# Each of the next three prints the names that break its rule.

# A mere reference to a name of volk's counts, since it would bind to the host's.
exposed_by_archive() {
    "$mingw-nm" --extern-only --format=posix "$@" | awk '$1 ~ /^(\.refptr\.|__imp_)?(vk[A-Z]|volk)/ ||
        ($2 ~ /^[A-TV-Z]$/ && $1 !~ /^(vkmat_|\.refptr\.)/) { print $1 }'
}

exposed_by_dll() {
    "$mingw-objdump" -p "$@" | sed -n '/^\[Ordinal\/Name Pointer\]/,/^$/s/^\t\[.*\] //p' | awk '!/^vkmat_/'
}

calls_without_unicode() {
    "$mingw-nm" --undefined-only --print-file-name --format=posix "$@" |
        awk -v calls="^(__imp_)?($legacy_calls)\$" '$2 ~ calls { sub(/.*\//, "", $1); print $1 $2 }'
}

# check_names RULE OFFENDER FILE...: the rule must object to the offender, and to none of the files.
check_names() {
    local names
    [[ $("$1" "$2") ]] || die 1 "$1 finds nothing in $2, so it no longer works"
    names=$("$1" "${@:3}")
    [[ -z $names ]] || die 1 "${1//_/ }: $(sed -n 1,20p <<<"$names" | xargs)"
}

# A host that has its own volk, and the static library. As a DLL, it exports all of volk.
link_volk_host() {
    local imports=$1 host=$2
    "$mingw-gcc" -shared -o "$host" -I"$root/include" -I"$imports/include" \
        -isystem "$sdk/include" "$root/samples/first.c" "$imports/include/volk.c" \
        "$build_dir/lib/libvkmat.a" -L"$imports/lib" -lSPIRV-Tools-shared -ljansson
}

platform_windows() {
    local imports=$root/build/windows/imports host=$root/build/windows/host.dll volk objects
    require_program "$mingw-gcc" gcc-mingw-w64-x86-64-win32
    select_platform windows -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_C_COMPILER="$mingw-gcc" \
        -DVKMAT_VOLK_DIR="$imports/include" -DVKMAT_BUILD_TESTS=OFF
    # The last of two options counts. The SDK's own archives, which are for Linux, come second.
    cmake_options+=(-DCMAKE_PREFIX_PATH="$imports;$sdk;$VKMAT_DEV_DIR/spirv-headers")
    make_import_libraries "$imports"
    build
    link_volk_host "$imports" "$host"
    # volk's own object breaks two rules. It opens the loader by a name in ASCII, which is harmless.
    volk=$build_dir/$(object_files | grep volk_private)
    mapfile -t objects < <(object_files | grep -v volk_private)
    check_names exposed_by_archive "$volk" "$build_dir"/lib/libvkmat{,_glsl}.a
    check_names exposed_by_dll "$host" "$build_dir"/bin/libvkmat{,_glsl}.dll
    check_names calls_without_unicode "$volk" "${objects[@]/#/$build_dir/}"
    say "windows: linked without a warning; the libraries expose only vkmat_*, and paths are Unicode"
}

# ---- aarch64: built with clang against Debian's libraries, and run under qemu-user ----

sysroot=$VKMAT_DEV_DIR/arm64
# No stable suite has a SPIRV-Tools that is new enough. This one's is static, as is its glslang.
arm64_suite=forky
arm64_packages='libstdc++-16-dev mesa-vulkan-drivers libvulkan-dev libvulkan-volk-dev spirv-headers
    spirv-tools-dev glslang-dev libjansson-dev libxxhash-dev libarchive-dev libcmocka-dev'
# What depends most on the processor: conversions, rounding, long double, char's sign and atomics.
arm64_tests=(tensor_floats tensor_view target_target ref_compare ref_gemm ops_reference
    ops_expression interp_numbers interp_assembly modules_glsl runtime_platform)
arm64_options=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=clang
    -DCMAKE_C_COMPILER_TARGET=aarch64-linux-gnu -DCMAKE_SYSROOT="$sysroot"
    -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY
    -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64)

select_arm64_system() {
    debian_tree arm64 arm64 "$arm64_suite" "${arm64_packages//$'\n'   /}" ||
        die 4 "the libraries for aarch64 could not be fetched; that needs Debian's apt"
    # Programs name their loader by the older path.
    ln -sfn usr/lib "$sysroot/lib"
    export QEMU_LD_PREFIX=$sysroot VKMAT_TUNING_FILE='' VKMAT_DEVICE='' MESA_SHADER_CACHE_DISABLE=true
    # The default processor has pointer authentication, which takes most of an emulator's time.
    export QEMU_CPU=neoverse-n1
    VK_DRIVER_FILES=$(printf %s "$sysroot"/usr/share/vulkan/icd.d/lvp_icd*.json)
    export VK_DRIVER_FILES
}

# Each line is a device and a command, which is checked against the reference.
run_tool_on_arm64() {
    local words output
    while read -r -a words; do
        output=$(qemu-aarch64 "$build_dir/bin/vkmat-run" "${words[@]:1}" --device "${words[0]}" \
            --check --strict 2>&1) || die 1 "on aarch64, ${words[*]}: $output"
    done <<END
lavapipe gemm random:70x50 random:50x90
lavapipe gemm random:32x64:f16 random:64x32:f16 --act gelu
lavapipe gemm random:1x256 random:32x256:q4_k --trans-b
emu:rdna3 gemm random:32x32:f16 random:32x32:f16
emu:adreno-750 op softmax random:9x70 --axis 1
emu:ampere gemm random:16x32:i8 random:32x16:i8
cpu gemm random:20x30:f64 random:30x10:f64
cpu attention random:2x8x16 random:2x8x16 random:2x8x16 --causal
END
}

# The installed package must bring the static SPIRV-Tools and glslang, and what those need.
run_consumers_on_arm64() {
    local consumers=$root/tests/package/consumers work=$build_dir/consumers program
    rm -rf "$work"
    cmake --install "$build_dir" --prefix "$work/prefix" >/dev/null
    cmake -S "$consumers/find_package" -B "$work" -G Ninja "${arm64_options[@]}" --no-warn-unused-cli \
        -Dvkmat_DIR="$work/prefix/lib/cmake/vkmat" >/dev/null
    cmake --build "$work" -- --quiet
    mkdir "$work/pkg_config"
    PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig make --silent -C "$work/pkg_config" \
        -f "$consumers/pkg_config/Makefile" SOURCE="$root/samples/first.c" \
        CC="clang --target=aarch64-linux-gnu --sysroot=$sysroot"
    for program in {,companions_,pkg_config/}{shared,static}; do
        [[ $(VKMAT_DEVICE=emu:rdna3 qemu-aarch64 "$work/$program") == $'4 5\n10 11' ]] ||
            die 1 "$work/$program gave a wrong product"
    done
}

platform_aarch64() {
    local failed=''
    require_program clang clang
    require_program aarch64-linux-gnu-ld binutils-aarch64-linux-gnu
    require_program qemu-aarch64 qemu-user
    select_arm64_system
    select_platform aarch64 "${arm64_options[@]}" -DCMAKE_INSTALL_LIBDIR=lib
    build vkmat-run vkmat_{,glsl_,blas_}static vkmat_blas "${arm64_tests[@]}"
    # Beside the tests, since a driver compiles on one thread.
    run_tool_on_arm64 &
    ctest --test-dir "$build_dir" --parallel "$jobs" --output-on-failure --no-tests=error --timeout 600 \
        -R "^($(IFS='|' && echo "${arm64_tests[*]}"))\$" || failed=1
    wait $! && [[ -z $failed ]] || exit 1
    refuse_skips
    run_consumers_on_arm64
    say "aarch64: the tests, vkmat-run and the installed package work under qemu-user"
}

check_platforms() {
    local platform
    (($#)) || set -- clang windows aarch64
    for platform; do
        have "platform_$platform" || die 2 "unknown platform '$platform': choose aarch64, clang or windows"
    done
    # Each sets its own variables.
    for platform; do
        ("platform_$platform")
    done
}
