#!/usr/bin/env bash
# Compiles the sources here to PTX. Needs nvcc on PATH.
set -euo pipefail
cd "$(dirname "$0")"

# Paths are made relative and DWARF sections dropped, so that the output is the same on any machine.
compile() {
  local source=$1 output=$2
  shift 2
  nvcc -ptx -arch=sm_80 "$@" "$source" -o "$output"
  sed -i -E -e "s|\"$PWD/|\"|" -e 's|"/[^"]*/include/|"/usr/include/|' \
    -e '/^\s*\.section\s+\.debug_(loc|abbrev|info|macinfo|ranges|pubnames)/,/\}/d' "$output"
}

for source in src/*.cu; do
  compile "$source" "ptx/$(basename "$source" .cu).ptx" -lineinfo
done
for source in probes/*.cu; do
  compile "$source" "${source%.cu}.ptx"
  compile "$source" "${source%.cu}.debug.ptx" -G
done
