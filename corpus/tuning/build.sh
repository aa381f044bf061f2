#!/usr/bin/env bash
# Compiles the kernels, and records nvdisasm's peak of live registers and its spills by line.
# nvcc and nvdisasm must be on PATH.
set -euo pipefail
corpus=$(cd "$(dirname "$0")" && pwd -P)

# Line tables record whole paths, so the build takes place where those say nothing.
work=/tmp/tuning
mkdir "$work"
trap 'rm -r "$work"' EXIT
cp "$corpus"/*.cu "$work"
ln -s "$(cd "$(dirname "$(command -v nvcc)")/.." && pwd -P)" "$work/cuda"
cd "$work"
nvcc=(cuda/bin/nvcc -lineinfo -Wno-deprecated-gpu-targets)

"${nvcc[@]}" -fatbin -gencode 'arch=compute_90a,code=[sm_90a,compute_90a]' hopper.cu -o "$corpus/hopper.fatbin"
"${nvcc[@]}" -cubin -arch=sm_90a hopper.cu -o "$corpus/hopper.cubin"
"${nvcc[@]}" -fatbin -arch=sm_90 tuning.cu -o "$corpus/tuning.fatbin"
printf 'arch\tkernel\tpeak\n' > "$corpus/peaks.tsv"
printf 'arch\tkernel\tline\tspills\n' > "$corpus/spills.tsv"
for arch in sm_75 sm_90 sm_120; do
    cubin=$corpus/tuning.$arch.cubin
    "${nvcc[@]}" -cubin "-arch=$arch" tuning.cu -o "$cubin"
    nvdisasm -c -plr -lrm count "$cubin" | awk -v arch="$arch" -F '|' '
        /^\.text\./ { split($1, words, /[.:]/); kernel = words[3] }
        /\/\*[0-9a-f]+\*\// && $2 + 0 > peak[kernel] { peak[kernel] = $2 + 0 }
        END { for (kernel in peak) print arch "\t" kernel "\t" peak[kernel] }' | sort >> "$corpus/peaks.tsv"
    nvdisasm -g "$cubin" | awk -v arch="$arch" '
        /^\.text\./ { split($1, words, /[.:]/); kernel = words[3] }
        /\/\/## File/ { line = $5 + 0 }
        /LDL|STL/ { spills[kernel "\t" line]++ }
        END { for (place in spills) print arch "\t" place "\t" spills[place] }' | sort >> "$corpus/spills.tsv"
done
