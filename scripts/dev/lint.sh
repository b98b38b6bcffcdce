# shellcheck shell=bash
# ./dev lint
# shellcheck disable=SC2154 # the folders come from ./dev, sdk.sh and offline.sh

# each_file PATTERN...: the repository's files, new ones included, separated by NUL.
each_file() {
    git ls-files -z --cached --others --exclude-standard -- "$@"
}

require_tool() {
    have "$1" || die 4 "$1 is not installed; Debian's package has that name"
}

python_linter() {
    conda_environment lint python=3.11 ruff=0.16 mypy=2.3 numpy
    "$VKMAT_DEV_DIR/lint/bin/$1" "${@:2}"
}

lint_clang_format() {
    require_tool clang-format
    each_file '*.c' '*.h' '*.cpp' | xargs -0 clang-format --dry-run --Werror
}

lint_clang_tidy() {
    require_tool clang-tidy
    select_opencl
    prepare tests
    # Some sources include generated headers.
    build vkmat_objects engine_shaders
    # The stand-in for Intel's kernel driver is no part of the build, and needs libdrm's headers.
    select_offline_drivers || die 4 "Mesa's GPU drivers could not be set up; that needs Debian's apt"
    # The manual's callers include files that exist only while their test runs.
    each_file '*.c' '*.cpp' ':!tests/manual/callers/' |
        xargs -0 -n 8 -P "$jobs" clang-tidy --quiet -p "$build_dir" --extra-arg=-w \
            "--extra-arg=-idirafter$mesa/usr/include/libdrm" "--extra-arg=-idirafter$mesa/usr/include"
}

lint_shellcheck() {
    require_tool shellcheck
    each_file dev .ci/run '*.sh' | xargs -0 shellcheck --external-sources
}

lint_ruff() {
    python_linter ruff check --quiet . && python_linter ruff format --quiet --diff .
}

lint_mypy() {
    local file sources=()
    while read -r -d '' file; do sources+=("$file"); done < <(each_file '*.py' ':!tests/')
    python_linter mypy --no-error-summary "${sources[@]}"
}

run_linters() {
    local linter failed=''
    (($#)) || set -- clang-format shellcheck ruff mypy clang-tidy
    cd "$root" || exit
    for linter; do
        have "lint_${linter//-/_}" || die 2 "unknown linter '$linter'; see ./dev help"
        say "$linter"
        "lint_${linter//-/_}" || failed+=" $linter"
    done
    [[ -z $failed ]] || die 1 "not clean:$failed"
}
