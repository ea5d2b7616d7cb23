# Builds for 64-bit Arm with Debian's cross compiler, against the libraries that scripts/unpack_arm64.sh fetches.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

set(CMAKE_FIND_ROOT_PATH ${CMAKE_BINARY_DIR}/arm64)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# A program's run path does not serve the libraries that its own libraries need.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu neoverse-n1
  -E LD_LIBRARY_PATH=${CMAKE_BINARY_DIR}/arm64/usr/lib/aarch64-linux-gnu)
