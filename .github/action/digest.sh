#!/usr/bin/env bash
# Prints the cache key of the action's build: its sources, and the system that it is linked for.
set -euo pipefail
cd "$(dirname "$0")/../.."
digest=$({
    find Cargo.* ./*.rs src rules -type f -print0 | sort -z | xargs -0 cat
    uname -sm
    cat /etc/os-release 2>/dev/null || true
} | git hash-object --stdin)
echo "key=ptxlint-$digest"
