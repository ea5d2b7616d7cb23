#!/usr/bin/env bash
# Usage: require_packages.sh DEBIAN_PACKAGE...
# Installs the missing ones on Debian 12. Elsewhere it names them and fails.
set -euo pipefail

# CXXFLAGS is split into words on purpose: environments such as conda's put their include folders there.
compiler() { "${CXX:-c++}" ${CXXFLAGS:-} "$@"; }
has_header() { printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | compiler -E -x c++ -; }

# This looks for what a package provides, not for the package, so any way of installing it counts.
is_present() {
  case $1 in
    g++) compiler --version ;;
    g++-aarch64-linux-gnu) command -v aarch64-linux-gnu-g++ ;;
    qemu-user) command -v qemu-aarch64 ;;
    ninja-build) command -v ninja ;;
    python3-venv) python3 -c 'import ensurepip' ;;
    libhwy-dev) has_header hwy/highway.h ;;
    libxbyak-dev) has_header xbyak/xbyak.h || [[ $(uname -m) != x86_64 ]] ;;
    libvixl-dev) has_header vixl/aarch64/macro-assembler-aarch64.h ;;
    libfmt-dev) has_header fmt/core.h ;;
    nlohmann-json3-dev) has_header nlohmann/json.hpp ;;
    libeigen3-dev) has_header eigen3/Eigen/Core || has_header Eigen/Core ;;
    zlib1g-dev) has_header zlib.h ;;
    libpcre2-dev) has_header pcre2.h ;;
    libstb-dev) has_header stb/stb_image.h ;;
    libclang-rt-19-dev) compgen -G "$(clang-19 -print-resource-dir)/lib/*/libclang_rt.fuzzer*" ;;
    libprotozero-dev) has_header protozero/pbf_reader.hpp ;;
    gcc-arm-none-eabi) command -v arm-none-eabi-gcc ;;
    libnewlib-arm-none-eabi) test -e "$(arm-none-eabi-gcc -print-file-name=nano.specs)" ;;
    libcli11-dev) has_header CLI/CLI.hpp ;;
    libnlopt-dev) has_header nlopt.h ;;
    libopenmpi-dev) mpicxx --version ;;
    openmpi-bin) command -v mpirun ;;
    libdlpack-dev) has_header dlpack/dlpack.h ;;
    libsundials-dev) has_header cvode/cvode.h ;;
    coinor-libipopt-dev) has_header coin/IpStdCInterface.h || has_header coin-or/IpStdCInterface.h ;;
    libgtest-dev) has_header gtest/gtest.h ;;
    libgmock-dev) has_header gmock/gmock.h ;;
    libclblast-dev) has_header clblast.h ;;
    ocl-icd-opencl-dev) has_header CL/cl.h && test -e "$(compiler -print-file-name=libOpenCL.so)" ;;
    pocl-opencl-icd) test -e /etc/OpenCL/vendors/pocl.icd ;;
    dataset-fashion-mnist) test -d /usr/share/datasets/fashion-mnist ;;
    *) command -v "$1" ;;
  esac
}

missing=()
for package in "$@"; do
  is_present "$package" &> /dev/null || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

if ! grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then
  echo "These packages are missing, by their Debian names: ${missing[*]}" >&2
  echo "Install your system's equivalents, or add SETUP=no to the make command to go on without this check." >&2
  exit 1
fi

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
if ((EUID != 0)); then
  if ! command -v sudo > /dev/null; then
    echo "Packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
    exit 1
  fi
  apt=(sudo "${apt[@]}")
fi
echo "Installing ${missing[*]}"
"${apt[@]}" update
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}"
