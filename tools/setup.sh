# shellcheck shell=bash
# What tools/demo, tools/check and tools/wheel share. Sourcing this moves to the root of the checkout.

set -euo pipefail
CDPATH='' cd -- "$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")/.."
export PIP_DISABLE_PIP_VERSION_CHECK=1

BUILD_PACKAGES=(cmake ninja-build gcc libc6-dev python3 clang-22 libmlir-22-dev mlir-22-tools llvm-22-dev
  llvm-22-tools libsleef-dev libdlpack-dev libjansson-dev)

announce() { printf '\n== %s\n' "$*"; }

die() {
  printf '%s: %s\n' "$0" "$*" >&2
  exit 1
}

# Installs the packages that building needs, and those named, if they are missing.
install_packages() {
  local package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    announce "There is no apt-get, so these must already be installed: ${BUILD_PACKAGES[*]} $*"
    return
  fi
  for package in "${BUILD_PACKAGES[@]}" "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status} ' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID)); then
    command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  announce "Installing with ${as_root[*]}${as_root:+ }apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" ||
    die "the packages could not be installed; on Debian 12, LLVM 22 comes from bookworm-security"
}

# Makes the virtual environment $1, with the requirements in the file $2. Debian's Python is the one that python3-venv
# and python3-dev belong to.
make_environment() {
  cmp -s "$2" "$1/requirements.txt" && return
  announce "Installing in $1, from PyPI${3:+ ($3)}: $(grep -v '^#' "$2" | xargs)"
  [[ -x $1/bin/pip ]] || PATH=/usr/bin:$PATH python3 -m venv "$1"
  "$1/bin/python" -m pip install --quiet --requirement "$2"
  cp "$2" "$1/requirements.txt"
}

# Builds in build/. The arguments are for CMake.
build() {
  announce "Building in $PWD/build"
  if [[ ! -f build/build.ninja ]] || (($#)); then
    cmake -S . -B build -G Ninja --log-level=WARNING "$@"
  fi
  cmake --build build
}
