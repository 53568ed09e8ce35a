# shellcheck shell=bash
# The set-up that the scripts share. Source it. All that it prints goes to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# need_packages PKG...: installs those of the Debian or Ubuntu packages that are missing.
need_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "No apt here: this needs your system's equivalents of $*" >&2
        return
    fi
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}" >&2
    {
        as_root apt-get update -qq &&
            as_root env DEBIAN_FRONTEND=noninteractive \
                apt-get install -qq -y --no-install-recommends "${missing[@]}"
    } >&2 || die "could not install ${missing[*]}"
}

# conda_env NAME: prints the prefix of that conda-forge environment, which it creates if missing.
conda_env() {
    local specs prefix=${XDG_CACHE_HOME:-$HOME/.cache}/convpool/$1
    case $1 in
    peers) specs=('onednn=3.13.*=omp*' 'onnxruntime-cpp=1.24.*=*cpu') ;;
    torch) specs=(python=3.12 pytorch-cpu torchvision monai onnx 'onnxruntime=1.24.*=*cpu' numpy) ;;
    tensorflow) specs=(tensorflow-cpu=2.19) ;;
    lint) specs=(ruff mypy numpy) ;;
    *) die "no environment is called $1" ;;
    esac
    if [[ ! -s $prefix/conda-meta/history ]]; then
        command -v micromamba >/dev/null ||
            die "needs micromamba (https://mamba.readthedocs.io) to fetch ${specs[*]}"
        echo "Creating $prefix with ${specs[*]}" >&2
        micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "${specs[@]}" >&2 ||
            die "could not create $prefix"
    fi
    echo "$prefix"
}

# build PRESET [TARGET...]: installs what the preset needs, and builds it in build/PRESET.
build() {
    local preset=$1 packages=(cmake make gcc libc6-dev libsimde-dev)
    shift
    case $preset in
    release) ;;
    compare) packages+=(libpthreadpool-dev) ;;
    bench) packages+=(g++ libbenchmark-dev libpthreadpool-dev) ;;
    *) packages+=(libcriterion-dev libpthreadpool-dev) ;;
    esac
    need_packages "${packages[@]}"
    (
        cd "$root" &&
            cmake --preset "$preset" --log-level=WARNING >/dev/null &&
            cmake --build --preset "$preset" --parallel "$(nproc)" ${1:+--target "$@"}
    ) >&2 || die "the $preset build failed"
}
