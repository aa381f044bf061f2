#!/usr/bin/env bash
# Compiles the sources here, with and without a register cap, and labels the PTX with ptxas's
# figures. Needs nvcc and ptxlint on PATH.
set -euo pipefail
cd "$(dirname "$0")"

for source in src/*.cu; do
  name=$(basename "$source" .cu)
  nvcc -ptx -arch=sm_80 "$source" -o "ptx/$name.ptx"
  nvcc -ptx -arch=sm_80 '-DCAP=__maxnreg__(40)' "$source" -o "ptx/${name}_r40.ptx"
done
python3 ../../benches/fit/label.py . sm_80 sm_90 sm_120
