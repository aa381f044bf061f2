#!/usr/bin/env bash
# Fuzzes parsers with cargo-fuzz, seeded from the corpus: run.sh SECONDS [TARGET...]
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=${1:?give the seconds for each target}
shift

declare -A seeds=(
    [ptx]='*.ptx' [sass]='*.sass' [fatbin]='*.fatbin *.o *.a' [cubin]='*.cubin' [source]='*.cu'
    [macros]='*.cu *.cuh' [stored]='corpus/story/*.json rules/*.toml corpus/*.toml' [trace]='corpus/traces/results/*.jsonl'
    [python]='corpus/scripts/*.py rules/*.py' [julia]='*.jl' [notebook]='*.ipynb'
)
(($#)) || set -- "${!seeds[@]}"

for target in "$@"; do
    read -ra patterns <<<"${seeds[$target]}"
    mkdir -p "tests/fuzz/corpus/$target"
    git ls-files -- "${patterns[@]}" | while read -r file; do
        cp "$file" "tests/fuzz/corpus/$target/${file//\//_}"
    done
    # The parsers have no unsafe code, so no sanitizer is needed and stable Rust will do.
    RAYON_NUM_THREADS=1 RUST_MIN_STACK=$((32 << 20)) \
        cargo fuzz run --fuzz-dir tests/fuzz --sanitizer none --codegen-units 16 "$target" -- \
        -max_total_time="$seconds" -max_len=4096 -timeout=30 -print_final_stats=1
done
