#!/usr/bin/env bash
# Usage: mpirun.sh RANKS PROGRAM [ARGUMENT...]
# Runs a job on this machine's loopback and shared memory alone. One that hangs is stopped, with the status 124.
WEFT_NUM_THREADS=1 exec timeout "${LIMIT_SECONDS:-300}" mpirun --allow-run-as-root --oversubscribe --bind-to none \
  --mca plm isolated --mca oob_tcp_if_include lo --mca pml ob1 --mca btl self,vader \
  --mca btl_vader_single_copy_mechanism none --mca mpi_yield_when_idle 1 -n "$@"
