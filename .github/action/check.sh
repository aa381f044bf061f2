#!/usr/bin/env bash
# The action's check. Its inputs arrive as variables, so that none is ever read as shell code.
set -euo pipefail

paths=() words=()
while IFS= read -r path; do
    path=${path%$'\r'}
    [[ -z $path ]] || paths+=("$path")
done <<<"${PATHS:-.}"
if [[ ${ARGS:-} =~ [^[:space:]] ]]; then
    lines=$(xargs printf '%s\n' <<<"$ARGS")
    mapfile -t words <<<"$lines"
fi

# Each flag goes only to the commands that take it.
shared=() for_check=() for_annotations=() for_diff=()
set -- "${words[@]}"
while (($#)); do
    flag=("$1")
    case $1 in
    --baseline | --write-baseline | --fail-on | --format | --output | -o) flag=("${@:1:2}") ;;
    esac
    shift "${#flag[@]}"
    case ${flag[0]%%=*} in
    --baseline | --no-baseline | --write-baseline) for_check+=("${flag[@]}") ;;
    --statistics | --format | --output | -o*) for_annotations+=("${flag[@]}") ;;
    --fail-on | --gate-estimates) for_diff+=("${flag[@]}") ;;
    *) shared+=("${flag[@]}") ;;
    esac
done
check=(check "${shared[@]}" "${for_check[@]}" ${BASELINE:+"--baseline=$BASELINE"})
for_diff+=(${FAIL_ON:+"--fail-on=$FAIL_ON"})

worst=0
ptxlint() {
    "$PTXLINT" "$@" || worst=$(($? > worst ? $? : worst))
}

ptxlint "${check[@]}" --format github "${for_annotations[@]}" -- "${paths[@]}"
if [[ -n ${SARIF:-} ]]; then
    ptxlint "${check[@]}" --format sarif "--output=$SARIF" -- "${paths[@]}"
fi
if [[ -n ${DIFF_AGAINST:-} ]]; then
    report=$(mktemp)
    trap 'rm -f "$report"' EXIT
    ptxlint report "${shared[@]}" --format json --output "$report" -- "${paths[@]}"
    ptxlint diff "${shared[@]}" "${for_diff[@]}" --format markdown \
        -- "$DIFF_AGAINST" "$report" >>"$GITHUB_STEP_SUMMARY"
elif ((${#for_diff[@]})); then
    echo "::error::fail-on and --gate-estimates need diff-against"
    worst=2
fi
exit "$worst"
