#!/bin/bash
# Builds the programs that expected.tsv names, runs each under `ptxlint run` on this machine's GPU,
# and saves the traces in the folder given. Needs nvcc, CUPTI, and Python with CuPy, Numba and PyTorch.
set -euo pipefail
ptxlint=$(realpath "$(command -v "${PTXLINT:-ptxlint}")")
mkdir -p "${1:?name a folder for the traces}"
traces=$(realpath "$1")
built=$(mktemp -d)
trap 'rm -r "$built"' EXIT
cd "$(dirname "$0")/../.."

rows() { tail -n +2 corpus/traces/expected.tsv; }

while read -r source; do
    nvcc -arch=native -g -lineinfo -DDEMO -std=c++17 "$source" -o "$built/$(basename "$source" .cu)" -lcuda -ldl &
    if (($(jobs -r | wc -l) >= $(nproc))); then wait -n; fi
done < <(rows | cut -f2 | grep '\.cu$' | sort -u)
wait
nvcc -gencode arch=compute_80,code=sm_80 -g corpus/traces/programs/failures.cu -o "$built/for_sm_80"

while IFS=$'\t' read -r name source argument _; do
    case $name:$source in
    no_image:*) program=(for_sm_80) ;;
    *.py) program=(python3 "$source") ;;
    *) program=("$(basename "$source" .cu)") ;;
    esac
    [[ $argument == - ]] || program+=("$argument")
    echo "== $name"
    PATH=$built:$PATH timeout 120 "$ptxlint" run --isolated --save-trace "$traces/$name.jsonl" \
        -- "${program[@]}" </dev/null || true
done < <(rows)
