#!/usr/bin/env bash
# Usage: check.sh ROUTE BUILD
# Passes if a project outside the checkout gets the Weft built in BUILD by that route, and trains a model.
set -euo pipefail
route=$1 build=$(realpath "$2") here=$(dirname "$(realpath "$0")")

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
cp -r "$here/app" "$here/static" "$here/ranks" "$here/onnx" .

# An installed package must work wherever it is moved to.
install_and_move() {
  cmake --install "$build" --prefix staged > /dev/null
  mv staged prefix
}

run_with_cmake() {
  cmake -S "$1" -B build -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$folder/prefix"
  cmake --build build
  "${@:2}" build/app
}

run_with_pkg_config() {
  "${CXX:-c++}" ${CXXFLAGS:-} main.o $(pkg-config --libs "$1") -Wl,-rpath,"$2" -o build/app
  build/app
}

loads_weft() { [[ $(ldd build/app) == *"$folder/prefix/"*libweft.so* ]]; }
holds_weft() { [[ $(ldd build/app) != *libweft* ]]; }

case $route in
  shared)
    install_and_move
    run_with_cmake app
    loads_weft
    ;;
  static)
    install_and_move
    run_with_cmake static
    holds_weft
    ;;
  ranks)
    install_and_move
    run_with_cmake ranks "$here/../distributed/mpirun.sh" 2
    ;;
  onnx)
    install_and_move
    run_with_cmake onnx
    [[ $(prefix/bin/weft info f.onnx) == *Tanh* && -f f.c ]]
    ;;
  c_api)
    install_and_move
    library=$(find "$folder/prefix" -name libweft_onnx.so) policy=$here/../../examples/onnx_policy/policy.onnx
    cc -std=c99 -pedantic -Wall -Wextra -Werror -I prefix/include "$here/c_api/main.c" "$library" -lm -o from_c
    gfortran -std=f2018 -Wall -Werror "$here/c_api/main.f90" "$library" -o from_fortran
    for program in from_c from_fortran; do LD_LIBRARY_PATH=$(dirname "$library") ./$program "$policy"; done
    python3 "$here/c_api/main.py" "$library" "$policy"
    ;;
  archive)
    cpack --config "$build/CPackConfig.cmake" -B packed > /dev/null
    mkdir prefix
    tar --extract --file packed/weft-*.tar.gz --strip-components 1 --directory prefix
    rm -r packed
    run_with_cmake app
    loads_weft
    ;;
  pkg_config)
    install_and_move
    PKG_CONFIG_PATH=$(find "$folder/prefix" -name pkgconfig):${PKG_CONFIG_PATH:-}
    export PKG_CONFIG_PATH
    mkdir build
    "${CXX:-c++}" ${CXXFLAGS:-} -std=c++20 $(pkg-config --cflags weft) -c app/main.cpp -o main.o
    run_with_pkg_config weft "$(pkg-config --variable=libdir weft)"
    loads_weft
    run_with_pkg_config weft-static "$(pkg-config --variable=libdir libhwy)"
    holds_weft
    ;;
  *)
    echo "The routes are shared, static, ranks, onnx, c_api, archive and pkg_config." >&2
    exit 2
    ;;
esac
