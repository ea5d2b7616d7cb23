#!/usr/bin/env bash
# Usage: footprint.sh BUILD
# Prints what Weft costs a program that trains a model: the time to compile it, and the bytes to ship.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
app=$(dirname "$0")/../tests/package/app
{
  cmake --install "$1" --prefix "$folder/prefix"
  cmake -S "$app" -B "$folder/build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$folder/prefix"
  cmake --build "$folder/build"
} > /dev/null

TIMEFORMAT='Compiling tests/package/app/main.cpp at -O2 takes %1R s.'
time "${CXX:-c++}" -std=c++20 -O2 -I "$folder/prefix/include" -c "$app/main.cpp" -o "$folder/main.o"

# Every C++ program needs the C and C++ runtimes, so they are not counted.
runtimes='^lib(c|m|dl|rt|pthread|gcc_s|stdc[+][+])[.]so'
mapfile -t libraries < <(ldd "$folder/build/app" | awk -v skip="$runtimes" '$2 == "=>" && $1 !~ skip { print $3 }')
mkdir "$folder/shipped"
cp --dereference "$folder/build/app" "${libraries[@]}" "$folder/shipped"
cd "$folder/shipped"
strip -- *
echo "Stripped, with the libraries that it loads:"
wc --bytes -- * | awk '{ printf "%8.2f MB  %s\n", $1 / 1e6, $2 }'
