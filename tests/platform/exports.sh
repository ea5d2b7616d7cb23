#!/usr/bin/env bash
# Usage: exports.sh NM LIBWEFT LIBWEFT_INTERNAL
# Compares libweft's exports with those of the build that hides nothing.
set -euo pipefail
export LC_ALL=C
nm=$1
include=$(dirname "$0")/../../include

# The exported names of a library, demangled, whose type in nm's listing is one of the given letters.
exports() { "$nm" -DC --defined-only "$1" | sed -n "s/^[0-9a-f]* [$2] //p" | sort -u; }

status=0
refuse() {
  if [[ -n $2 ]]; then
    printf '%s:\n%s\n' "$1" "$2"
    status=1
  fi
}

exported=$(exports "$2" A-Za-z)
# Inline functions and templates are weak symbols, of which every user has a copy.
hidden=$(comm -13 <(echo "$exported") <(exports "$3" TDBR))
# The functions, that is. A header may name a class whose members only the library calls.
used_by_headers=$(grep -rhoE 'detail::[a-z][A-Za-z0-9_]+' "$include" | sort -u | sed 's/.*/^weft::&\\b/')

refuse "Not Weft's, but exported" "$(grep -v weft <<< "$exported" || true)"
refuse "Internal, but exported" "$(grep -E '^weft::detail::cpu::(run_tasks|Worker)' <<< "$exported" || true)"
refuse "Public, but hidden" "$(grep '^weft::' <<< "$hidden" | grep -v '^[^(]*detail::' || true)"
refuse "Used by a public header, but hidden" "$(grep -Ef <(echo "$used_by_headers") <<< "$hidden" || true)"
exit $status
