#!/usr/bin/env bash
# Usage: endings.sh JOB
# However one rank goes, the job ends within 30 seconds, and then resumes to the result of a run that nothing disturbed.
set -uo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
job() { LIMIT_SECONDS=30 "$(dirname "$0")/mpirun.sh" "$1" "$program" "$folder/$2" "$3" > "$folder/log" 2>&1; }
die() { echo "$1" && cat "$folder/log" && exit 1; }
program=$1

job 1 whole finish || die "The undisturbed run failed."
for ending in kill kill_first exit throw host; do
  job 3 $ending $ending
  status=$?
  ((status != 0 && status != 124)) || die "After '$ending' the job's status is $status, where 124 is a hang."
  [[ $ending != exit && $ending != host ]] || grep -q 'rank 1 has ended' "$folder/log" || die "No rank names the one that left."
  [[ $ending != throw ]] || grep -q 'Rank 1 failed: the disk is on fire' "$folder/log" || die "No rank names the failure."
  job 2 $ending resume || die "The run does not resume after '$ending'."
done
