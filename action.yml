name: ordito check
description: Runs the jobs of ordito.yaml against their baselines, and puts the report in the run's summary.
inputs:
  arguments:
    description: For `ordito check`, with spaces between, such as `-j 2 --shard 1/4`
    default: ""
  working-directory:
    description: Where ordito.yaml is looked for
    default: .
  results-dir:
    description: Where the reports go, from the working directory
    default: ordito-results
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        # One that is installed is taken as it is. Otherwise this source is built, once for each version and system.
        command -v ordito >/dev/null && exit
        cd "$GITHUB_ACTION_PATH"
        scripts/setup build
        digest=$(find CMakeLists.txt app cmake inject kernels lib python /etc/os-release ! -type d | sort | xargs cat | sha256sum)
        echo "key=ordito-$RUNNER_ARCH-${digest:0:32}" >>"$GITHUB_OUTPUT"
    - id: cache
      if: steps.source.outputs.key
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/ordito
        key: ${{ steps.source.outputs.key }}
    - if: steps.source.outputs.key && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        scripts/build
        cmake --build build
        cmake --install build --prefix "$RUNNER_TEMP/ordito"
    - if: steps.source.outputs.key && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4  # Before the check, so that a red one keeps the build too.
      with:
        path: ${{ runner.temp }}/ordito
        key: ${{ steps.source.outputs.key }}
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        RESULTS: ${{ inputs.results-dir }}
      run: |
        PATH=$PATH:$RUNNER_TEMP/ordito/bin
        echo "$RUNNER_TEMP/ordito/bin" >>"$GITHUB_PATH"
        read -r -d '' -a arguments <<<"$ARGUMENTS" || true
        ordito check "${arguments[@]}" --results-dir "$RESULTS" -o "$RUNNER_TEMP/ordito-summary.md" || code=$?
        [[ ! -e $RUNNER_TEMP/ordito-summary.md ]] || cat "$RUNNER_TEMP/ordito-summary.md" >>"$GITHUB_STEP_SUMMARY"
        rm -f "$RUNNER_TEMP/ordito-summary.md"
        exit "${code:-0}"
