#!/usr/bin/env bash
# Usage: run.sh BUILD SECONDS [PARSER...]
# Fuzzes each parser for that long, under the address and undefined-behaviour sanitizers, on all cores. Only the code
# that reads files is instrumented. The rest is the build's own library. Findings are left in BUILD/fuzz.
set -euo pipefail

build=$(realpath "$1")
export out=$build/fuzz seconds=$2
export flags="-std=c++20 -O1 -g -Iinclude -Isrc -Itests -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all"
export libraries="-L$build/src/internal -lweft -lfmt -lz -Wl,-rpath,$build/src/internal"
mkdir -p "$out"
# Each input is written to a file, which is much faster in memory.
TMPDIR=$(mktemp -d -p /dev/shm)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT

compile() { clang++-19 $flags -c "$1" -o "$out/${1//\//_}.o"; }

fuzz() {
  case $1 in
    index) seeds=(tests/fixtures/io/sharded/*.json) ;;
    onnx) seeds=(tests/fixtures/onnx/*.onnx) ;;
    # A model may rightly ask for any time and memory when it is called.
    onnx_call) seeds=(tests/fixtures/onnx/*.onnx) lenient="-fork=1 -ignore_ooms=1 -ignore_timeouts=1" ;;
    checkpoint) seeds=(tests/fixtures/checkpoint_v1.safetensors) ;;
    *) seeds=(tests/fixtures/io/*."$1") ;;
  esac
  mkdir -p "$out/$1.corpus"
  cp "${seeds[@]}" "$out/$1.corpus"
  clang++-19 $flags -DWEFT_FUZZ_TARGET="$1" tests/fuzz/fuzz.cpp "$out"/*.o $libraries -o "$out/$1" || return
  "$out/$1" -max_total_time="$seconds" -timeout=10 ${lenient:-} -malloc_limit_mb=1000 -artifact_prefix="$out/$1-" \
    "$out/$1.corpus" 2> "$out/$1.log" || { tail -n 60 "$out/$1.log"; return 1; }
  echo "$1: $(tail -n 1 "$out/$1.log")"
}

export -f compile fuzz
printf '%s\n' src/io/*.cpp src/platform/{file,atomic_file}.cpp src/train/{position,run}.cpp src/optim/stored_state.cpp \
  src/onnx/{format,import,operators}/*.cpp |
  xargs -P "${JOBS:-$(nproc)}" -I{} bash -c 'compile {}'
parsers=${*:3}
printf '%s\n' ${parsers:-npy npz safetensors index checkpoint onnx onnx_call} | xargs -P "${JOBS:-$(nproc)}" -I{} bash -c 'fuzz {}'
