name: hipstream-trace
description: Compare two GPU traces, or check one, and put the verdict in the job summary.

inputs:
  trace:
    description: The trace to judge. It is a run directory, a profiler's file, or a folder of them.
    required: true
  base:
    description: The trace to compare against. Without it, the assertions are checked.
  assertions:
    description: One assertion on each line. Without any, the rules in pyproject.toml are checked.
  options:
    description: More options for compare or check, one on each line, such as --skip=1.
  allow-cannot-tell:
    description: With true, "cannot tell" does not fail the job.
    default: "false"
  artifact:
    description: The name under which the page is uploaded.
    default: hipstream-trace

outputs:
  outcome:
    description: pass, fail, cannot_tell or error.
    value: ${{ steps.gate.outputs.outcome }}

runs:
  using: composite
  steps:
    - name: Install
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/hipstream-trace"
        "$RUNNER_TEMP/hipstream-trace/bin/pip" install --quiet "$GITHUB_ACTION_PATH"

    # The inputs reach the shell as variables, so that no text in them is run.
    - name: Judge
      id: gate
      shell: bash
      env:
        TRACE: ${{ inputs.trace }}
        BASE: ${{ inputs.base }}
        ASSERTIONS: ${{ inputs.assertions }}
        OPTIONS: ${{ inputs.options }}
        ALLOW_CANNOT_TELL: ${{ inputs.allow-cannot-tell }}
      run: |
        tool=$RUNNER_TEMP/hipstream-trace/bin/hipstream-trace out=$(mktemp -d "$RUNNER_TEMP/gate-XXXXXX") status=0
        mapfile -t options < <(grep '[^[:space:]]' <<<"$OPTIONS")
        mapfile -t assertions < <(grep '[^[:space:]]' <<<"$ASSERTIONS")
        options+=(--markdown "$out/summary.md")
        if [[ -n $BASE ]]; then
          "$tool" compare "${options[@]}" --html "$out/page.html" -- "$BASE" "$TRACE" "${assertions[@]}" || status=$?
        else
          "$tool" check "${options[@]}" -- "$TRACE" "${assertions[@]}" || status=$?
          "$tool" report -o "$out/page.html" -- "$TRACE" || true
        fi
        [[ ! -e $out/summary.md ]] || cat "$out/summary.md" >>"$GITHUB_STEP_SUMMARY"
        [[ ! -e $out/page.html ]] || echo "page=$out/page.html" >>"$GITHUB_OUTPUT"
        outcomes=([0]=pass [1]=fail [3]=cannot_tell)
        echo "outcome=${outcomes[status]:-error}" >>"$GITHUB_OUTPUT"
        [[ $status == 3 && $ALLOW_CANNOT_TELL == true ]] || exit "$status"

    - name: Upload the page
      if: always() && steps.gate.outputs.page
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.gate.outputs.page }}
