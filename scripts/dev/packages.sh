# shellcheck shell=bash
# Fetches packages into $VKMAT_DEV_DIR.

# conda_environment NAME PACKAGE...: makes $VKMAT_DEV_DIR/NAME hold these conda-forge packages.
conda_environment() {
    local prefix=$VKMAT_DEV_DIR/$1 action=create manager
    shift
    # The stamp is written last, so an interrupted download is taken up again.
    [[ -d $prefix && $(cat "$prefix.packages" 2>/dev/null) == "$*" ]] && return
    manager=$(type -P micromamba || type -P mamba || type -P conda) ||
        die 4 "this needs packages from conda-forge, but there is no micromamba, mamba or conda.
Install micromamba, a single file that needs no root, and run this again:
    https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    say "fetching into $prefix: $*"
    [[ ! -d $prefix/conda-meta ]] || action=install
    mkdir -p "$VKMAT_DEV_DIR"
    "$manager" "$action" --yes --quiet --prefix "$prefix" --override-channels \
        --channel conda-forge "$@" </dev/null >&2 || die 4 "$manager could not make $prefix"
    printf '%s\n' "$*" >"$prefix.packages"
}

# python_packages NAME PACKAGE...: makes $VKMAT_DEV_DIR/NAME hold just these packages from PyPI.
python_packages() {
    local folder=$VKMAT_DEV_DIR/$1
    shift
    [[ -d $folder && $(cat "$folder.packages" 2>/dev/null) == "$*" ]] && return
    say "fetching into $folder: $*"
    rm -rf "$folder"
    python3 -m pip install --quiet --no-deps --root-user-action ignore --target "$folder" "$@" \
        </dev/null >&2 && printf '%s\n' "$*" >"$folder.packages"
}

# apt-get with lists and downloads of its own, which needs no root.
private_apt() {
    local state=$VKMAT_DEV_DIR/apt
    apt-get -qq -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state/cache" \
        -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)" "$@" </dev/null
}

update_private_apt() {
    local state=$VKMAT_DEV_DIR/apt
    [[ -z $(find "$state/updated" -mtime -1 2>/dev/null) ]] || return 0
    mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
    private_apt update >&2 && touch "$state/updated"
}

# Prints the packages that this machine lacks to run PACKAGE.
missing_debian_packages() {
    private_apt install --simulate --no-install-recommends "$1" | awk '$1 == "Inst" { print $2 }'
}

# debian_package NAME PACKAGE [with-dependencies]: unpacks it as $VKMAT_DEV_DIR/NAME.
debian_package() {
    local folder=$VKMAT_DEV_DIR/$1 packages=$2 work archive
    [[ ! -d $folder ]] || return 0
    have apt-get && have dpkg && update_private_apt || return 1
    say "fetching into $folder: $2"
    (($# < 3)) || packages+=" $(missing_debian_packages "$2" | grep -vx "$2" || true)"
    work=$(mktemp -d "$folder.XXXXXX")
    # shellcheck disable=SC2086 # a list of names
    (cd "$work" && private_apt download $packages >&2) &&
        for archive in "$work"/*.deb; do dpkg -x "$archive" "$work/files" || return 1; done &&
        mv "$work/files" "$folder"
    rm -rf "$work"
    [[ -d $folder ]]
}

# The Debian mirror that this machine already uses.
debian_mirror() {
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$'
}

# An apt that knows only these suites, and takes nothing for installed.
write_apt_settings() {
    local work=$1 mirror=$2 architecture=$3 suite keys=/usr/share/keyrings/debian-archive-keyring.gpg
    mkdir -p "$work/lists/partial" "$work/cache/archives/partial" "$work/none"
    : >"$work/status"
    for suite in $4; do
        printf 'deb [signed-by=%s] %s %s main\n' "$keys" "$mirror" "$suite"
    done >"$work/sources.list"
    cat >"$work/apt.conf" <<END
#clear APT::Update;
#clear APT::Architectures;
APT::Architecture "$architecture";
APT::Architectures { "$architecture"; };
Dir::Etc::SourceList "$work/sources.list";
Dir::Etc::SourceParts "$work/none";
Dir::Etc::PreferencesParts "$work/none";
Dir::State::Lists "$work/lists";
Dir::State::Status "$work/status";
Dir::Cache "$work/cache";
Debug::NoLocking "true";
APT::Sandbox::User "$(id -un)";
APT::Install-Recommends "false";
END
}

# shellcheck disable=SC2086 # lists of names
download_tree() {
    local work=$1 preferred=$2 packages=$3 alone=$4 archive
    local apt=(apt-get -qq -c "$work/apt.conf" --target-release "$preferred")
    apt-get -qq -c "$work/apt.conf" update && "${apt[@]}" install --download-only $packages || return 1
    [[ -z $alone ]] || (cd "$work/cache/archives" && "${apt[@]}" download $alone) || return 1
    for archive in "$work"/cache/archives/*.deb; do
        dpkg -x "$archive" "$work/files" || return 1
    done
}

# debian_tree NAME ARCHITECTURE SUITES PACKAGES [PACKAGES]: unpacks packages of other suites, with
# all that the first list depends on, as $VKMAT_DEV_DIR/NAME. The last suite is preferred, and
# no architecture means this machine's.
debian_tree() {
    local folder=$VKMAT_DEV_DIR/$1 mirror work
    [[ ! -d $folder ]] || return 0
    mirror=$(debian_mirror 2>/dev/null) || return 1
    say "fetching into $folder: $4"
    mkdir -p "$VKMAT_DEV_DIR"
    work=$(mktemp -d "$folder.XXXXXX")
    write_apt_settings "$work" "$mirror" "${2:-$(dpkg --print-architecture)}" "$3"
    download_tree "$work" "${3##* }" "$4" "${5:-}" </dev/null >&2 && mv "$work/files" "$folder"
    rm -rf "$work"
    [[ -d $folder ]]
}
