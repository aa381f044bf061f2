#!/usr/bin/env bash
# Builds ptxlint into $RUNNER_TEMP, apart from how the user's own Rust code is built.
set -euo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)

# rustup and cargo take their settings from the working folder and the job's variables.
cd "$RUNNER_TEMP"
unset RUSTUP_TOOLCHAIN RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_BUILD_RUSTFLAGS CARGO_BUILD_TARGET

needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$source/Cargo.toml")
installed=$(rustc --version 2>/dev/null | cut -d ' ' -f 2) || true
if ! printf '%s\n' "$needed" "$installed" | sort --version-sort --check=quiet; then
    rustup toolchain install "$needed" --profile minimal --no-self-update
    export RUSTUP_TOOLCHAIN=$needed
fi
cargo install --locked --path "$source" --root "$RUNNER_TEMP/ptxlint" --target-dir "$RUNNER_TEMP/ptxlint-build"
