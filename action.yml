name: ptxlint
description: Check CUDA source, PTX and binaries for failing launches and resource regressions
branding:
  icon: cpu
  color: green

inputs:
  paths:
    description: Files and folders to check, one on each line
    default: .
  args:
    description: More flags, quoted as in a shell, such as --device "RTX 4090" --deny warnings
    default: ""
  baseline:
    description: Report only what is new or worse than in this file
    default: ""
  sarif:
    description: Also write the findings to this SARIF file
    default: ""
  diff-against:
    description: An earlier build or saved report; what changed in `paths` goes to the job summary
    default: ""
  fail-on:
    description: What may not get worse since `diff-against`, such as spill-bytes,registers=8
    default: ""
  working-directory:
    description: The folder to run in
    default: .
  executable:
    description: A ptxlint that is already installed; without one, the action takes its release's wheel, or builds its own
    default: ""

runs:
  using: composite
  steps:
    - id: wheel
      if: inputs.executable == ''
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        RELEASE: ${{ github.action_ref }}
        REPOSITORY: ${{ github.action_repository }}
      run: '"$GITHUB_ACTION_PATH/.github/action/wheel.sh" >> "$GITHUB_OUTPUT"'
    - id: source
      if: steps.wheel.outputs.found == 'false'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/action/digest.sh" >> "$GITHUB_OUTPUT"'
    - id: cache
      if: steps.wheel.outputs.found == 'false'
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/ptxlint
        key: ${{ steps.source.outputs.key }}
    - if: steps.wheel.outputs.found == 'false' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/action/build.sh"'
    # Saved before the check, so that a job with findings keeps the build too.
    - if: steps.wheel.outputs.found == 'false' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/ptxlint
        key: ${{ steps.source.outputs.key }}
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PTXLINT: ${{ inputs.executable || format('{0}/ptxlint/bin/ptxlint', runner.temp) }}
        PATHS: ${{ inputs.paths }}
        ARGS: ${{ inputs.args }}
        BASELINE: ${{ inputs.baseline }}
        SARIF: ${{ inputs.sarif }}
        DIFF_AGAINST: ${{ inputs.diff-against }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: '"$GITHUB_ACTION_PATH/.github/action/check.sh"'
