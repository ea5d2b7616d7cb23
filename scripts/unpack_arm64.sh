#!/usr/bin/env bash
# Usage: unpack_arm64.sh FOLDER
# Unpacks Debian's arm64 builds of Weft's dependencies into FOLDER. Installing them would displace some native ones.
set -euo pipefail
[[ ! -d $1 ]] || exit 0
root=$(realpath --canonicalize-missing "$1")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial "$(dirname "$root")"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
     -o Dir::State::lists="$work/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$work/cache")
"${apt[@]}" update
"${apt[@]}" download libhwy{1,-dev} libfmt{9,-dev} zlib1g{,-dev} libvixl{5,-dev} \
  lib{gtest,gmock,eigen3,dlpack}-dev nlohmann-json3-dev
for package in *.deb; do dpkg-deb --extract "$package" root; done

# zlib lies in /lib, behind an absolute link.
libraries=root/usr/lib/aarch64-linux-gnu
mv root/lib/aarch64-linux-gnu/* $libraries
ln -sf libz.so.1 $libraries/libz.so
mv root "$root"
