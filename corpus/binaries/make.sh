#!/usr/bin/env bash
# Rebuilds this folder from src/. Needs CUDA 13.0 and GNU binutils on PATH, and ptxas 12.9 as
# $PTXAS_12 (from the nvidia-cuda-nvcc-cu12 wheel) and fatbinary 13.4 as $FATBINARY_13_4.
set -euo pipefail
cd "$(dirname "$0")"
: "${PTXAS_12:?the path of ptxas 12.9}" "${FATBINARY_13_4:?the path of fatbinary 13.4}"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
libraries=$(dirname "$(command -v nvcc)")/../lib

# Compiles to PTX that names its source by a relative path.
ptx() {
  nvcc -ptx -lineinfo -arch="$2" -o "$work/$1.ptx" src/features.cu
  sed -i "s|$PWD/||" "$work/$1.ptx"
}

# Cubins, with what ptxas says of each.
assemble() {
  "$1" -v -arch="$3" -o "$2.$3.cubin" "${@:4}" 2>&1 | grep -v 'Compile time' >"$2.$3.txt"
}
ptx features compute_75
ptx hopper compute_90
sed -e 's/^.version .*/.version 8.8/' -e 's/^.target .*/.target sm_60/' "$work/features.ptx" >"$work/old.ptx"
assemble ptxas features sm_90 -lineinfo "$work/hopper.ptx"
assemble ptxas features sm_120 "$work/features.ptx"
assemble "$PTXAS_12" features sm_80 "$work/old.ptx"
assemble "$PTXAS_12" features sm_60 "$work/old.ptx"
nvcc -cubin -arch=sm_80 -rdc=true -o relocatable.cubin src/features.cu
nvcc -cubin -arch=sm_90a -o dynamic.cubin src/dynamic.cu
ptxas -arch=sm_90 -o clusters.cubin ../../rules/cluster-grid-mismatch/good-grid-of-clusters.ptx

# Listings.
nvdisasm -g features.sm_90.cubin >nvdisasm.sass
cuobjdump -sass features.sm_80.cubin >cuobjdump.sass
cuobjdump -res-usage features.sm_90.cubin >usage.sass

# Fatbins.
nvcc -fatbin -o zstd.fatbin src/scale.cu -Xfatbin -compress-all \
  -gencode arch=compute_80,code=sm_80 -gencode arch=compute_86,code=sm_86 \
  -gencode 'arch=compute_90,code=[sm_90,compute_90]'
nvcc -fatbin -o lz4.fatbin src/scale.cu -Xfatbin -compress-all --compress-mode=speed \
  -gencode 'arch=compute_90a,code=[sm_90a,compute_90a]' -gencode arch=compute_100f,code=sm_100f
nvcc -fatbin -o lto.fatbin src/scale.cu -rdc=true -gencode 'arch=compute_80,code=[sm_80,lto_80]'
"$FATBINARY_13_4" --create group.fatbin --concat --compress-all \
  --image3=kind=elf,sm=90,file=features.sm_90.cubin --image3=kind=elf,sm=120,file=features.sm_120.cubin
fatbinary --create cuda12_zstd.fatbin --compress-all --image3=kind=elf,sm=80,file=features.sm_80.cubin
nvcc -fatbin -o stub.fatbin src/stub.cu -Xfatbin -compress-all \
  -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90
cuobjdump -sass -ptx zstd.fatbin >fatbin.sass

# Linux programs and a static library, none of which needs to run.
ln -s "$libraries/libcudart.so.13" "$work/libcudart.so"
link=(-cudart shared -L"$work" -L"$libraries" -Xlinker -s)
nvcc -o escape.elf src/escape.cu "${link[@]}" \
  -gencode arch=compute_80,code=sm_80 -gencode 'arch=compute_90,code=[sm_90,compute_90]'
nvcc -o linked.elf src/escape.cu "${link[@]}" -rdc=true -arch=sm_80
nvcc -dc -o "$work/helper.o" src/helper.cu -gencode arch=compute_80,code=sm_80
nvcc -o partly_linkable.elf src/escape.cu "$work/helper.o" "${link[@]}" -rdc=true -arch=sm_80
nvcc -o needs_helper.elf -DCALLER src/helper.cu "$work/helper.o" "${link[@]}" -rdc=true -arch=sm_80
nvcc -dc -o "$work/scale.o" src/scale.cu -gencode arch=compute_80,code=sm_80
nvcc -o loses_kernels.elf src/escape.cu "$work/scale.o" "${link[@]}" -rdc=true -arch=sm_80 -Xnvlink -ignore-host-info
nvcc -o unlinked.elf src/escape.cu "${link[@]}" -rdc=true -arch=compute_80 -cudadevrt none
# The device linker records its search path.
perl -pi -e 's/(?<=-l cudadevrt )-L \S+/" " x length $&/ge' ./*.elf
nvcc -c -o "$work/ampere.o" src/scale.cu -gencode arch=compute_80,code=sm_80
nvcc -c -o "$work/both.o" src/scale.cu -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90
strip --strip-unneeded "$work/ampere.o" "$work/both.o"
rm -f scale.a
ar crD scale.a "$work/ampere.o" "$work/both.o"

# Code in a data section, and in the section that Windows builds use.
objcopy -I binary -O elf64-x86-64 -B i386:x86-64 --strip-all zstd.fatbin data.o
objcopy -I binary -O elf64-x86-64 -B i386:x86-64 --strip-all dynamic.cubin cubin_data.o
objcopy -I binary -O pe-x86-64 -B i386:x86-64 --rename-section .data=.nv_fatb zstd.fatbin scale.obj
ld -m i386pep --dll --no-insert-timestamp -s -e 0 -o scale.dll scale.obj
