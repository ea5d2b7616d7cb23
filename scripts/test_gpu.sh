#!/usr/bin/env bash
# Usage: test_gpu.sh BUILD
# Runs the tests labelled cuda. CTest counts a skipped test as passed, so this gives the verdict in its place.
set -uo pipefail
log=$1/test-gpu.log

GTEST_BRIEF=1 ctest --test-dir "$1" --label-regex cuda --verbose 2>&1 | tee "$log" | sed '/% tests passed/d'
if ((PIPESTATUS[0] != 0)); then
  echo "FAILED: the CUDA tests ran and did not all pass."
  exit 1
elif grep -q 'No tests were found' "$log"; then
  echo "SKIPPED: no CUDA test ran, because the CUDA toolkit was not found when Weft was configured."
elif grep -q '(Skipped)$' "$log"; then
  echo "SKIPPED: the CUDA tests did not run, because there is no usable CUDA device."
else
  echo "PASSED: the CUDA tests ran on a GPU."
fi
