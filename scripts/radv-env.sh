#!/usr/bin/env bash
# Runs a program on RADV, Mesa's driver for AMD GPUs, on a machine that has none. The driver probes
# and compiles as it would for the GPU; what is submitted to it is not executed.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
radv=${VKMAT_DEV_DIR:-$root/.dev}/radv
suite=trixie

die() {
    printf 'radv-env: %s\n' "$2" >&2
    exit "$1"
}

usage="usage: scripts/radv-env.sh rdna3|rdna4 PROGRAM [ARGUMENT...]

PROGRAM is a binary, not a script. For example:
  ./dev exec scripts/radv-env.sh rdna4 vkmat-run probe --json
  RADV_DEBUG=shaders,shaderstats ./dev exec scripts/radv-env.sh rdna3 vkmat-run gemm ..."

# The Debian mirror that this machine already uses.
debian_mirror() {
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$'
}

# An apt that knows only the newer suite, and takes nothing for installed.
write_apt_settings() {
    local work=$1 mirror=$2 keys=/usr/share/keyrings/debian-archive-keyring.gpg
    mkdir -p "$work/lists/partial" "$work/cache/archives/partial" "$work/none"
    : >"$work/status"
    printf 'deb [signed-by=%s] %s %s main\n' "$keys" "$mirror" "$suite" \
        "$keys" "$mirror" "$suite-backports" >"$work/sources.list"
    cat >"$work/apt.conf" <<EOF
#clear APT::Update;
Dir::Etc::SourceList "$work/sources.list";
Dir::Etc::SourceParts "$work/none";
Dir::Etc::PreferencesParts "$work/none";
Dir::State::Lists "$work/lists";
Dir::State::Status "$work/status";
Dir::Cache "$work/cache";
Debug::NoLocking "true";
APT::Sandbox::User "$(id -un)";
APT::Install-Recommends "false";
EOF
}

unpack_radv() {
    local mirror archive
    mirror=$(debian_mirror 2>/dev/null) || die 4 "this needs Debian's apt, to fetch RADV with"
    printf 'radv-env: fetching RADV into %s\n' "$radv" >&2
    mkdir -p "${radv%/*}"
    work=$(mktemp -d "$radv.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    write_apt_settings "$work" "$mirror"
    apt-get -qq -c "$work/apt.conf" update >&2
    apt-get -qq -c "$work/apt.conf" install --download-only --target-release "$suite-backports" \
        mesa-vulkan-drivers mesa-drm-shim </dev/null >&2
    for archive in "$work"/cache/archives/*.deb; do
        dpkg -x "$archive" "$work/files"
    done
    mv "$work/files" "$radv"
    rm -rf "$work"
}

(($# >= 2)) || die 2 "$usage"
case $1 in
rdna3) export AMDGPU_GPU_ID=navi31 ;;
rdna4) export AMDGPU_GPU_ID=gfx1201 ;;
*) die 2 "$usage" ;;
esac
program=$(type -P "$2") || die 2 "there is no program '$2'"
shift 2
[[ -d $radv ]] || unpack_radv

libraries=$(dirname "$(find "$radv/usr/lib" -name libvulkan_radeon.so -print -quit)")
VK_DRIVER_FILES=$(find "$radv/usr/share/vulkan/icd.d" -name 'radeon_icd*.json' -print -quit)
# With the cache off, each run compiles, and so prints what RADV_DEBUG asks for.
export VK_DRIVER_FILES VKMAT_DEVICE='' MESA_SHADER_CACHE_DISABLE=true
unset VK_ADD_DRIVER_FILES

# The driver needs its own C library, and so the program is started by that library's loader.
exec "$(find "$libraries" -maxdepth 1 -name 'ld-linux*' -print -quit)" \
    --library-path "$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
    --preload "$(find "$radv" -name libamdgpu_noop_drm_shim.so -print -quit)" "$program" "$@"
