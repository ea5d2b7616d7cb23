#!/usr/bin/env bash
# Usage: test_races.sh WEFT_GPU_TESTS [FILTER]
# Runs the GPU tests on Oclgrind's simulated device, and fails if it finds a data race, a bad address or a barrier that
# only some threads reach.
set -euo pipefail

# These are too large to simulate, or need several host threads, which Oclgrind does not take.
too_large='*Library*:*Tf32*:*TwoToThe32:*MemoryRunsOut:*TooLongToBeWrittenOut:*SeveralThreads*:Classifier.*'

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
# Oclgrind adds up the shared memory of all kernels in a program, and lacks an instruction that its optimiser makes.
WEFT_CACHE_DIR=$folder oclgrind --data-races --local-mem-size 16777216 --build-options -cl-opt-disable \
  --log "$folder/log" "$1" --gtest_filter="${2:-*}-$too_large" opencl
if [[ -s $folder/log ]]; then
  head -n 100 "$folder/log"
  exit 1
fi
