# shellcheck shell=bash
# ./dev offline: fetches Mesa's GPU drivers, which scripts/offline/run.sh runs without a GPU.
# shellcheck disable=SC2154 # the folders come from ./dev and sdk.sh

mesa=$VKMAT_DEV_DIR/mesa

# Fails where there is no apt to fetch the drivers with.
select_offline_drivers() {
    local source=$root/scripts/offline/intel_shim.c shim=$mesa/libintel_noop_drm_shim.so
    debian_tree mesa '' 'trixie trixie-backports' 'mesa-vulkan-drivers mesa-drm-shim' libdrm-dev ||
        return 1
    cmp -s "$source" "$mesa/intel_shim.c" && return
    "${CC:-cc}" -O1 -Wall -Wextra -Werror -shared -fPIC -isystem "$mesa/usr/include/libdrm" \
        -idirafter "$mesa/usr/include" -o "$shim" "$source" -ldl && cp "$source" "$mesa/"
}

offline_usage() {
    cat <<'EOF'
usage: ./dev offline GPU ARGUMENT...           run vkmat-run on that GPU's driver
       ./dev offline GPU exec PROGRAM [ARG...] run your own binary on it
       ./dev offline report [GPU...]           print what the compilers make of the default kernels
       ./dev offline capture                   rewrite the built-in profiles from the drivers

Mesa's real driver compiles each kernel as it would for that GPU. No kernel is run, so there are
statistics, and no results or times. GPU is rdna2, rdna3, rdna4, turing, ampere, intel-xe,
intel-alchemist, intel-xe2, adreno-750 or apple-m1. See docs/statistics.md, or try:

  ./dev offline ampere gemm random:1024x1024 random:1024x1024 --stats
EOF
}

# check_offline_command GPU ARGUMENT...: before anything is fetched or built.
check_offline_command() {
    local word
    "$root/scripts/offline/run.sh" "${1:-}" || exit
    if [[ ${2:-} == exec ]]; then
        (($# > 2)) || die 2 "offline $1 exec needs a program"
        return
    fi
    for word in "${@:2}"; do
        [[ $word != @(--device|--device=*) ]] ||
            die 2 "offline $1 chooses the device itself; for --device, use ./dev run"
    done
}

run_offline() {
    local script=$root/scripts/offline/run.sh
    case ${1:-} in
    help | -h | --help) offline_usage && return ;;
    report | capture) ;;
    *) check_offline_command "$@" ;;
    esac
    select_offline_drivers || die 4 "Mesa's GPU drivers could not be set up; that needs Debian's apt"
    [[ $1 != @(report|capture) ]] || run_with_tool python3 -B "$root/scripts/offline/$1.py" "${@:2}"
    [[ ${2:-} != exec ]] || run_with_tool "$script" "$1" "${@:3}"
    run_with_tool "$script" "$1" vkmat-run "${@:2}"
}
