# shellcheck shell=bash
# Sourced by the other scripts. Each function does only what is still missing, and talks on standard error only.
#
#   CKPT_TORCH_DIR   an existing LibTorch, to build with instead of the torch wheel's
#   CKPT_ARROW_DIR   an existing pyarrow folder, to build with instead of installing one
#   CKPT_ARROW       OFF builds without Parquet and Arrow, for programs that must run where pyarrow is missing
#   CKPT_CUDA        OFF builds without GPU code, and so needs no nvcc
#   CKPT_NVCC        the nvcc to try first
#   CKPT_BUILD_DIR   where to build (default: build/)

set -euo pipefail
shopt -s inherit_errexit

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=$(realpath -m "${CKPT_BUILD_DIR:-$root/build}")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ckpt-train
venv=$cache/venv

# In apt's syntax for dependencies: any one of "a | b" will do.
build_packages=(
  g++ cmake ninja-build pkg-config ccache
  libcli11-dev nlohmann-json3-dev libspdlog-dev libxxhash-dev libpcre2-dev libutf8proc-dev libprotozero-dev
  libsentencepiece-dev libcsv-dev libgloo-dev libssl-dev libzstd-dev zlib1g-dev
  "libcurl4-openssl-dev | libcurl4-gnutls-dev"
)

say() { echo "==> $*" >&2; }

# One job a core, but no more than fit in memory: a compiler that reads LibTorch's headers takes about 2 GiB.
parallel_jobs() {
  local kib limit jobs
  kib=$(awk '/^MemAvailable/ {print $2}' /proc/meminfo)
  limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
  if [[ $limit =~ ^[0-9]+$ ]] && ((limit / 1024 < kib)); then kib=$((limit / 1024)); fi
  jobs=$((kib / (2 * 1024 * 1024)))
  jobs=$((jobs < $(nproc) ? jobs : $(nproc)))
  echo $((jobs > 0 ? jobs : 1))
}

# Runs in a subshell that holds a lock on the folder, so that scripts started together take turns.
with_lock() (
  mkdir -p "$1"
  exec 9<"$1"
  flock 9 2>/dev/null || say "warning: the file system of $1 has no locks; run only one script at a time"
  "${@:2}" >&2 </dev/null
)

apt_get() {
  local sudo=()
  if ((EUID != 0)); then
    say "Using sudo for: apt-get $*"
    sudo=(sudo)
  fi
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=300 "$@" >&2 </dev/null
}

need_packages() {
  local installed package names name missing=()
  installed=$(dpkg-query -W -f ' ${Package}=${db:Status-Status} ')
  for package; do
    read -ra names <<<"${package//|/ }"
    for name in "${names[@]}"; do
      [[ $installed == *" $name=installed "* ]] && continue 2
    done
    missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  say "Installing missing packages: ${missing[*]}"
  apt_get update
  apt_get satisfy --no-install-recommends "${missing[@]}"
}

# need_python NAME installs scripts/requirements/NAME.txt. The venv keeps a copy of each list that it satisfies.
need_python() {
  local list=$root/scripts/requirements/$1.txt
  cmp -s "$list" "$venv/$1.txt" || with_lock "$cache" pip_install "$list"
}

pip_install() {
  if [[ ! -x $venv/bin/pip ]]; then
    need_packages python3-venv
    python3 -m venv "$venv"
  fi
  say "Installing $(basename "$1") into $venv"
  "$venv/bin/pip" install --disable-pip-version-check --quiet -r "$1" && cp "$1" "$venv/"
}

# Transformers and PyTorch, with the venv's python3 first on the PATH.
need_reference() {
  need_python libtorch
  need_python reference
  PATH=$venv/bin:$PATH
}

need_test_tools() {
  need_packages "libcatch2-dev | catch2" zstd iproute2
  need_reference
  need_python checks
  configure CKPT_BUILD_TESTS=ON
}

# Sets CLANG_FORMAT, CLANG_TIDY and CLANG_COMPILER, which is empty where the first two come from wheels. Versions
# disagree about both style and findings, so it is always 22.
need_lint_tools() {
  need_packages git shellcheck
  if [[ ! -x $venv/bin/clang-tidy ]] && ! hash clang-format-22 clang-tidy-22 2>/dev/null; then
    say "Looking for packages of clang-format and clang-tidy 22"
    apt_get update
    if [[ $(apt-cache policy clang-tidy-22) == *"Candidate: "[0-9]* ]]; then
      need_packages clang-format-22 clang-tidy-22
    fi
  fi
  if hash clang-format-22 clang-tidy-22 2>/dev/null; then
    CLANG_COMPILER=$(command -v clang++-22 || true)
    export CLANG_FORMAT=clang-format-22 CLANG_TIDY=clang-tidy-22 CLANG_COMPILER
  else
    need_python clang
    export CLANG_FORMAT=$venv/bin/clang-format CLANG_TIDY=$venv/bin/clang-tidy CLANG_COMPILER=
  fi
}

# fitting_nvcc TORCH_DIR prints an nvcc that fits that LibTorch, or nothing. For CUDA 13, NVIDIA's wheels stand in for
# a toolkit that is missing or of another version.
fitting_nvcc() {
  local major nvcc
  case ${CKPT_CUDA:-ON} in
    ON) ;;
    OFF) return 0 ;;
    *) say "CKPT_CUDA is '$CKPT_CUDA'; set it to ON or OFF" && return 2 ;;
  esac
  read -r major nvcc < <(cmake -DCKPT_TORCH_DIR="$1" -P "$root/cmake/FindNvcc.cmake")
  if [[ -z $nvcc && $major == 13 ]]; then
    if need_python nvcc; then
      nvcc=$(echo "$venv"/lib/python3*/site-packages/nvidia/cu13/bin/nvcc)
    else
      say "warning: nvcc could not be installed, so this build cannot use a GPU; run again to retry, or set CKPT_CUDA=OFF"
    fi
  fi
  if [[ -n ${CKPT_NVCC:-} && ! $nvcc -ef $CKPT_NVCC ]]; then
    say "CKPT_NVCC is '$CKPT_NVCC'; set it to the full path of an nvcc of CUDA $major, as LibTorch needs, or unset it"
    return 2
  fi
  echo "$nvcc"
}

is_configured() { grep -qxF "$1" <(sed 's/:[A-Z]*=/=/' "$build/CMakeCache.txt"); }

# configure [NAME=VALUE]... runs CMake unless the build folder already has those values.
configure() {
  local setting torch=${CKPT_TORCH_DIR:-} arrow=${CKPT_ARROW_DIR:-}
  need_packages "${build_packages[@]}"
  if [[ -z $torch ]]; then
    need_python libtorch
    torch=$(echo "$venv"/lib/python3*/site-packages/torch)
  fi
  local settings=("CKPT_TORCH_DIR=$(realpath -s "$torch")" "$@")
  if [[ -z ${CKPT_ARROW:-}$arrow ]] && python3 -c 'import sys; sys.exit(sys.version_info >= (3, 11))'; then
    export CKPT_ARROW=OFF # There is no pyarrow 27 for this Python.
  fi
  case ${CKPT_ARROW:-ON} in
    ON)
      if [[ -z $arrow ]]; then
        need_python arrow
        arrow=$(echo "$venv"/lib/python3*/site-packages/pyarrow)
      fi
      settings+=(CKPT_ARROW=ON "CKPT_ARROW_DIR=$(realpath -s "$arrow")")
      ;;
    OFF) settings+=(CKPT_ARROW=OFF) ;;
    *) say "CKPT_ARROW is '$CKPT_ARROW'; set it to ON or OFF" && exit 2 ;;
  esac
  local nvcc
  nvcc=$(fitting_nvcc "$torch")
  settings+=("CKPT_CUDA=${CKPT_CUDA:-ON}" "CKPT_NVCC=$nvcc")
  # A new build folder leaves the tests out until they are asked for, so that training needs no Catch2.
  local defaults=()
  [[ -f $build/build.ninja ]] || defaults=(-DCKPT_BUILD_TESTS=OFF)
  for setting in "${settings[@]}"; do
    if [[ ! -f $build/build.ninja ]] || ! is_configured "$setting"; then
      with_lock "$build" cmake -S "$root" -B "$build" -G Ninja "${defaults[@]}" "${settings[@]/#/-D}"
      return
    fi
  done
}

# compile TARGET... is silent when they are up to date.
compile() { with_lock "$build" ninja_if_stale "$@"; }

ninja_if_stale() {
  [[ $(ninja -C "$build" -n "$@") != *"no work to do"* ]] || return 0
  with_ccache ninja -C "$build" -j "$(parallel_jobs)" "$@"
}

# Relative paths let clones in other folders share results; precompiled headers need the sloppiness.
with_ccache() {
  CCACHE_BASEDIR=$root CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime "$@"
}
