#!/bin/bash
# Launches the kernels on this machine's GPU, which must be an H100 or H200, and records what it
# did in the folder given. Fails if a prediction disagrees with the outcome.
set -euo pipefail
ptxlint=$(realpath "$(command -v "${PTXLINT:-ptxlint}")")
mkdir -p "${1:?name a folder for the results}"
results=$(realpath "$1")
cd "$(dirname "$0")"

status=0
record() {
    local report=$results/$1.json
    shift
    "$ptxlint" verify "$@" --timeout 2 --fail-on disagreement --format json -o "$report" || status=1
    grep '^"summary"' "$report"
}

record all kernels
for free in 25702MiB 25395MiB 55GiB; do
    record "free-$free" kernels/local.ptx --free-memory "$free"
done
exit $status
