#!/usr/bin/env bash
# Usage: check.sh BUILD
# Passes if a project outside the checkout builds against the installed package, and trains a model.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
"$(dirname "$0")/build_app.sh" "$1" "$folder"
"$folder/build/app"
