# shellcheck shell=bash
# Selects software drivers, the validation layer, and the libraries that vkmat is compared with.
# shellcheck disable=SC2154 # sdk comes from sdk.sh

pinned_lavapipe() {
    printf %s "$sdk"/share/vulkan/icd.d/lvp_icd*.json
}

# use_unpacked_driver NAME LIBRARY: a package's own manifest names the place it installs to.
use_unpacked_driver() {
    local folder=$VKMAT_DEV_DIR/$1 library
    library=$(find "$folder" -name "$2" -print -quit)
    [[ $library ]] || die 4 "there is no $2 in $folder"
    export VK_DRIVER_FILES=$folder/driver.json
    [[ -f $VK_DRIVER_FILES ]] || cat >"$VK_DRIVER_FILES" <<EOF
{
    "file_format_version": "1.0.0",
    "ICD": { "library_path": ".${library#"$folder"}", "api_version": "1.3.0" }
}
EOF
    append LD_LIBRARY_PATH "${library%/*}"
}

select_driver() {
    case $1 in
    lavapipe | subgroup-4 | subgroup-16)
        [[ -d $sdk ]] || use_pinned_sdk
        VK_DRIVER_FILES=$(pinned_lavapipe)
        export VK_DRIVER_FILES
        [[ $1 == lavapipe ]] || export LP_NATIVE_VECTOR_WIDTH=$((${1#subgroup-} * 32))
        ;;
    lavapipe-debian)
        debian_package "$1" mesa-vulkan-drivers with-dependencies || die 4 "$1 needs Debian's apt"
        use_unpacked_driver "$1" libvulkan_lvp.so
        ;;
    swiftshader)
        debian_package "$1" chromium-common || die 4 "$1 needs Debian's apt"
        use_unpacked_driver "$1" libvk_swiftshader.so
        ;;
    esac
    # Code compiled for one vector width must not be served to another.
    export MESA_SHADER_CACHE_DIR=$VKMAT_DEV_DIR/shader-cache/$1
    mkdir -p "$MESA_SHADER_CACHE_DIR"
    export VKMAT_DEVICE=
}

# The layer prints each message and then raises SIGTRAP, so none is lost in captured output.
select_validation() {
    export VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
    export VK_KHRONOS_VALIDATION_VALIDATE_SYNC=true
    # Without this the layer ignores what a dispatch reads and writes.
    export VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC=true
    export VK_KHRONOS_VALIDATION_REPORT_FLAGS=error,warn
    export VK_KHRONOS_VALIDATION_DEBUG_ACTION=VK_DBG_LAYER_ACTION_LOG_MSG,VK_DBG_LAYER_ACTION_BREAK
}

select_opencl() {
    conda_environment opencl pocl=7.1 ocl-icd opencl-headers
    export OCL_ICD_VENDORS=$VKMAT_DEV_DIR/opencl/etc/OpenCL/vendors
}

# The benchmark opens these by name, and does without any that it cannot find.
select_rivals() {
    conda_environment bench llama.cpp=9222 clblast=1.5.2 libopenblas=0.3.34
    append LD_LIBRARY_PATH "$VKMAT_DEV_DIR/bench/lib"
    [[ ${OCL_ICD_VENDORS:-} || -e /dev/dri || -e /dev/nvidiactl ]] || select_opencl
}
