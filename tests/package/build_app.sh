#!/usr/bin/env bash
# Usage: build_app.sh BUILD FOLDER
# Installs the Weft built in BUILD under FOLDER/prefix, and builds a copy of app/ against it as FOLDER/build/app.
set -euo pipefail
build=$1 folder=$2

# An installed package must work wherever it is moved to.
cmake --install "$build" --prefix "$folder/staged" > /dev/null
mv "$folder/staged" "$folder/prefix"

cp -r "$(dirname "$0")/app" "$folder/app"
cmake -S "$folder/app" -B "$folder/build" -G Ninja --log-level=WARNING \
  -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$folder/prefix"
cmake --build "$folder/build"
