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
    torch) specs=('pytorch=2.13=cpu_mkl*' torchvision monai onnx 'onnxruntime=1.26.*=*cpu' numpy ml_dtypes pip scikit-build-core) ;;
    oldest_onnxruntime) specs=('onnxruntime=1.24.*=*cpu' onnx numpy ml_dtypes) ;;
    aarch64) specs=(gcc_impl_linux-aarch64=15 sysroot_linux-aarch64=2.34) ;;
    openvino) specs=('libopenvino-intel-cpu-plugin=2026.4' libopenvino-onnx-frontend) ;;
    zig) specs=(zig=0.15) ;;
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

# Unpacks the tests' arm64 libraries under build/. Installed, they would replace the host's own.
unpack_aarch64_sysroot() {
    local sysroot=$root/build/aarch64-sysroot apt=$root/build/aarch64-apt package
    [[ -d $sysroot ]] && return
    local options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State=$apt" -o "Dir::State::status=/dev/null" -o "Dir::Cache=$apt"
        -o "APT::Sandbox::User=$(id -un)")
    mkdir -p "$apt/lists/partial" "$apt/archives/partial"
    (
        cd "$apt/archives" && apt-get "${options[@]}" update &&
            apt-get "${options[@]}" install -y --download-only --no-install-recommends \
                libcriterion3 libpthreadpool0 &&
            apt-get "${options[@]}" download libcriterion-dev libpthreadpool-dev
    ) || die "could not download the arm64 test libraries"
    for package in "$apt"/archives/*.deb; do
        dpkg -x "$package" "$apt/unpacked" || die "could not unpack $package"
    done
    mv "$apt/unpacked" "$sysroot" && rm -r "$apt"
}

# configure PRESET: installs what the preset needs, and configures build/PRESET.
configure() {
    local packages=(make libc6-dev libsimde-dev)
    local tests=(libcriterion-dev libpthreadpool-dev) bench=(libbenchmark-dev libpthreadpool-dev)
    case $1 in
    release | onnxruntime | python) ;;
    dev) packages+=("${tests[@]}" python3-numpy) ;;
    bench) packages+=("${bench[@]}") ;;
    strict) packages+=("${tests[@]}" "${bench[@]}" python3-numpy) ;;
    clang) packages+=(clang-22) ;;
    avx512) packages+=("${tests[@]}" clang-22 python3-numpy) ;;
    asan | tsan | fuzz) packages+=("${tests[@]}" clang-22 libclang-rt-22-dev llvm-22) ;;
    aarch64) packages+=(qemu-user) ;;
    *) packages+=(libpthreadpool-dev) ;;
    esac
    need_packages "${packages[@]}"
    if [[ $1 == aarch64 ]]; then
        unpack_aarch64_sysroot >&2
        local -x CMAKE_PROGRAM_PATH
        CMAKE_PROGRAM_PATH=$(conda_env aarch64)/bin
    fi
    (cd "$root" && cmake --preset "$1" >/dev/null) || die "could not configure the $1 build"
}

# build PRESET [TARGET...]: configures, and builds those targets or all.
build() {
    configure "$1"
    cmake --build "$root/build/$1" --parallel "$(nproc)" ${2:+--target "${@:2}"} >&2 ||
        die "the $1 build failed"
}

# run_tests PRESET [ARGUMENT...]: builds, and runs ctest with those arguments.
run_tests() {
    build "$1"
    ctest --test-dir "$root/build/$1" --output-on-failure --no-tests=error --parallel "$(nproc)" \
        "${@:2}"
}
