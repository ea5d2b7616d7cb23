#!/usr/bin/env bash
# Usage: subproject.sh [--build]
# Has subproject/ fetch the working tree from a git URL, and checks what the host would then compile, and how.
# --build also builds and runs it, which compiles the whole library again.
set -euo pipefail
here=$(dirname "$(realpath "$0")")

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
cp -r "$here/app" "$here/subproject" .

git init --quiet --initial-branch main weft
cp -r "$here"/../../{CMakeLists.txt,LICENSE,bench,cmake,examples,include,src,tests} weft
git -C weft add .
git -C weft -c user.name=test -c user.email=test@example.com commit --quiet --no-gpg-sign --message "The working tree"
env -u CMAKE_BUILD_TYPE cmake -S subproject -B build -G Ninja --log-level=WARNING -DWEFT_URL="file://$folder/weft"

fail() { echo "$1" >&2 && exit 1; }
commands=$(ninja -C build -t commands all | grep -e ' -c ')
# The macros that are defined in the first file that matches.
macros() { eval "$(grep -m 1 -e "$1" <<< "$commands" | sed 's/ -MD .*//') -dM -E -x c++ /dev/null"; }

! grep -E 'weft-build/(tests|examples|bench)/' <<< "$commands" || fail "The host builds more than the library."
[[ $(ctest --test-dir build --show-only) == *"Total Tests: 0"* ]] || fail "The host runs Weft's tests."
! grep -r 'file(INSTALL' build --include cmake_install.cmake || fail "The host installs Weft."

host=$(macros app/main.cpp) library=$(macros interpreter/maps_simd.cpp)
[[ $host == *__FAST_MATH__* && $host != *NDEBUG* ]] || fail "Weft's flags reach the host."
[[ $library == *__OPTIMIZE__* && $library == *NDEBUG* ]] || fail "The library is not optimised."
[[ $library == *"__FINITE_MATH_ONLY__ 0"* && $library != *__FAST_MATH__* ]] || fail "-ffast-math reaches the library."

if [[ ${1:-} == --build ]]; then
  cmake --build build
  for program in app static_app special_values; do build/$program; done
fi
