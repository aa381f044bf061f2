#!/usr/bin/env bash
# Compiles four stages of solver.cu for tests/gating/story.rs. The files here came from nvcc 13.0.88.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

# Each stage is built in a folder of its own, so `relax` gets another symbol each time.
stage() {
    local name=$1 edit=$2 folder
    folder=$(mktemp -d)
    sed "$edit" "$here/solver.cu" >"$folder/solver.cu"
    (cd "$folder" && nvcc -arch=sm_80 -cubin solver.cu -o "$here/$name.cubin")
    rm -r "$folder"
}

stage adopted ''
stage unrelated '2a __global__ void clear(float* field) { field[threadIdx.x] = 0; }'
stage new_spill 's/mix<8>/mix<48>/'
stage more_spill 's/mix<40>/mix<56>/'
