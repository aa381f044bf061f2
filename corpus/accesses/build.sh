#!/usr/bin/env bash
# Compiles each program of launches.tsv to ptx/, with line information. nvcc must be on PATH.
set -euo pipefail
cd "$(dirname "$0")"

toolkit=$(cd "$(dirname "$(command -v nvcc)")/.." && pwd -P)
for source in $(tail -n +2 launches.tsv | cut -f 1 | uniq); do
    ptx=ptx/${source%.cu}.ptx
    nvcc -arch=sm_90 -lineinfo -w -ptx "$source" -o "$ptx"
    # The paths of this machine become those of the checkout and of a usual installation.
    sed -i -e "s|\"$(pwd -P)/|\"../|" -e "s|\"$toolkit/|\"/usr/local/cuda/|" "$ptx"
done
