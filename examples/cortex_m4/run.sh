#!/usr/bin/env bash
# Usage: run.sh FOLDER, which main.cpp has filled. Builds the firmware, prints its sizes, and runs it under QEMU.
set -euo pipefail
firmware=$(dirname "$(realpath "$0")")/firmware.c
cd "$1"

cc=(arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os -std=c99 -pedantic -Wall -Wextra -Werror)
"${cc[@]}" -Wdouble-promotion -fstack-usage -c policy.c filter.c
"${cc[@]}" -I . "$firmware" policy.o filter.o -lm -nostartfiles --specs=nano.specs -o firmware.elf \
  -Wl,--section-start=.vectors=0,-Ttext=0x100,-Tdata=0x20000000,--entry=0

for name in policy filter; do
  echo "$name: $(arm-none-eabi-size $name.o | awk 'NR == 2 { print $1 }') bytes of flash," \
    "$(awk '/_WORKSPACE_BYTES/ { print $3 }' $name.h) of workspace," \
    "and at most $(awk -F '\t' '{ total += $2 } END { print total }' $name.su) of stack"
done
arm-none-eabi-size firmware.elf
# Arithmetic on doubles would call these.
! arm-none-eabi-nm firmware.elf | grep -E '__aeabi_(d|[a-z]+2d)' || { echo "The firmware uses doubles." && exit 1; }
timeout 60 qemu-system-arm -machine mps2-an386 -nographic -semihosting -kernel firmware.elf
