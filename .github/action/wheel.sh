#!/usr/bin/env bash
# Takes the binary from the wheel of the action's own release, and prints whether there was one.
set -euo pipefail
case $RUNNER_OS-$RUNNER_ARCH in
    Linux-X64) platform='manylinux*_x86_64' ;;
    Linux-ARM64) platform='manylinux*_aarch64' ;;
    macOS-X64) platform='macosx*_x86_64' ;;
    macOS-ARM64) platform='macosx*_arm64' ;;
    Windows-X64) platform=win_amd64 ;;
    *) platform=none ;;
esac
wheel=$RUNNER_TEMP/ptxlint.whl
folder=$RUNNER_TEMP/ptxlint/bin

# A branch or commit has no release, and without a name gh would take the latest.
if [[ -n $RELEASE && -n $REPOSITORY ]] &&
    gh release download "$RELEASE" --repo "$REPOSITORY" --pattern "ptxlint-*-$platform*.whl" \
        --output "$wheel" --clobber >&2 &&
    mkdir -p "$folder" && unzip -qoj "$wheel" '*.data/scripts/ptxlint*' -d "$folder" >&2 &&
    chmod +x "$folder"/* &&
    "$folder/ptxlint" --version >&2; then
    echo found=true
else
    echo found=false
fi
