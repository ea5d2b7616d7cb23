#!/usr/bin/env bash
# Usage: command.sh WEFT, in tests/fixtures/onnx. Passes if each task of the command does its job.
set -euo pipefail
weft=$1 folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# Usage: expect STATUS TEXT ARGUMENTS...
expect() {
  local status=0 printed
  printed=$("$weft" "${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $printed == *"$2"* ]] || { printf 'weft %s gave %s:\n%s\n' "${*:3}" $status "$printed"; exit 1; }
}

expect 0 'x: float32[batch, 2, 4, 4]' info convnet.onnx
expect 0 'Parameters: 135 numbers' info convnet.onnx
expect 0 'BatchNormalization: 1' info convnet.onnx
expect 0 'lstm.x: float32[5, 1, 3]' info models.safetensors
expect 1 'not an ONNX model' info models.py

# The images are float64, as NumPy's arrays usually are. PyTorch's first result starts with these digits.
expect 0 '-0.03639' run convnet.onnx images.npy
expect 0 '' run convnet.onnx images.npy -o "$folder/y.npy"
expect 0 'float32[3, 3]' info "$folder/y.npy"
expect 0 '' run convnet.onnx images.npy -o "$folder/y.npz"
expect 0 'y: float32[3, 3]' info "$folder/y.npz"
expect 1 'x: float32[5, 1, 3]' run lstm.onnx images.npy
expect 1 '0 input(s)' run lstm.onnx

expect 0 'product [15, 24]' bench encoder.onnx --size batch=3 --seconds 0.01
expect 1 "no input has a size called 'length'" bench encoder.onnx --size length=3

expect 0 '' export-c convnet.onnx -o "$folder/net.c" --size batch=2
grep -q 'x: float32\[2, 2, 4, 4\]' "$folder/net.h"
expect 0 '' export-c lstm.onnx -o "$folder/model.c" --casadi --order 1 --float64
grep -q 'int jac_model(' "$folder/model.h"
cc -std=c99 -pedantic -Wall -Wextra -Werror -fsyntax-only "$folder"/*.c
