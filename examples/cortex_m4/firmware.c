/* Runs the exported filter and policy on Arm's MPS2 board with a Cortex-M4, with no operating system and no heap. */

#include <math.h>
#include <string.h>

#include "expected.h"
#include "filter.h"
#include "policy.h"

/* The two never run at the same time. */
static union {
  filter_workspace filter;
  policy_workspace policy;
} workspace;

static int agrees(const float* found, const float* expected, int count) {
  for (int i = 0; i < count; ++i) {
    if (!(fabsf(found[i] - expected[i]) < 1e-4f)) return 0;
  }
  return 1;
}

__attribute__((noinline)) static int control(void) {
  float state[6] = {0}, spread[36] = {0}, hidden[32] = {0}, commands[2];
  for (int i = 0; i < 6; ++i) spread[7 * i] = 1;
  for (unsigned at = 0; at < sizeof distances / sizeof(float); at += 3) {
    if (filter(distances + at, state, spread, state, spread, &workspace.filter) != 0) return 0;
    if (policy(state, hidden, commands, hidden, &workspace.policy) != 0) return 0;
  }
  return agrees(state, expected_state, 6) && agrees(commands, expected_commands, 2);
}

/* Semihosting asks the debugger, or here QEMU, to do something. */
static void ask_host(int request, const void* argument) {
  register int r0 __asm__("r0") = request;
  register const void* r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

static void reset(void) {
  enum { kPrint = 0x04, kExit = 0x18, kNormalEnd = 0x20026 };
  *(volatile uint32_t*)0xE000ED88 |= 0xFu << 20; /* turns the floating-point unit on */
  const int is_right = control();
  ask_host(kPrint, is_right ? "The results are right.\n" : "The results are wrong.\n");
  ask_host(kExit, (const void*)(is_right ? kNormalEnd : 0));
}

/* The first stack pointer, and where to start. QEMU's loader has put the data in place. */
__attribute__((section(".vectors"), used)) static const struct {
  uint32_t stack;
  void (*start)(void);
} vectors = {0x20008000, reset};
