#!/usr/bin/env bash
# The action's check. Its inputs arrive as variables, so that none is ever read as shell code.
set -euo pipefail

paths=() args=()
while IFS= read -r path; do
    [[ -z $path ]] || paths+=("$path")
done <<<"${PATHS:-.}"
if [[ ${ARGS:-} =~ [^[:space:]] ]]; then
    words=$(xargs printf '%s\n' <<<"$ARGS")
    mapfile -t args <<<"$words"
fi
check=(check "${args[@]}" ${BASELINE:+"--baseline=$BASELINE"})

worst=0
ptxlint() {
    "$PTXLINT" "$@" || worst=$(($? > worst ? $? : worst))
}

ptxlint "${check[@]}" --format github -- "${paths[@]}"
if [[ -n ${SARIF:-} ]]; then
    ptxlint "${check[@]}" --format sarif "--output=$SARIF" -- "${paths[@]}"
fi
if [[ -n ${DIFF_AGAINST:-} ]]; then
    report=$(mktemp)
    trap 'rm -f "$report"' EXIT
    ptxlint report "${args[@]}" --format json --output "$report" -- "${paths[@]}"
    ptxlint diff "${args[@]}" ${FAIL_ON:+"--fail-on=$FAIL_ON"} --format markdown \
        -- "$DIFF_AGAINST" "$report" >>"$GITHUB_STEP_SUMMARY"
elif [[ -n ${FAIL_ON:-} ]]; then
    echo "::error::fail-on needs diff-against"
    worst=2
fi
exit "$worst"
