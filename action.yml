name: handleguard scan
description: Finds MCP servers that treat a state handle as a credential.

inputs:
  targets:
    description: What to scan, one per line. Source folders, saved catalogs, client configs or URLs.
    default: .
  fail-on:
    description: The lowest severity that fails the step (low, medium, high), or never.
    default: medium
  baseline:
    description: An earlier JSON report whose findings do not count.
  suppressions:
    description: A file of finding ids that do not count, each with a reason.
  sarif-file:
    description: Where to write the SARIF report.
    default: handleguard.sarif

runs:
  using: composite
  steps:
    - name: Build handleguard
      shell: bash
      working-directory: ${{ github.action_path }}
      run: npm ci --ignore-scripts --no-audit --no-fund && npm run build
    # Inputs go through the environment, so that none can become shell code.
    - name: Scan
      shell: bash
      env:
        TARGETS: ${{ inputs.targets }}
        FAIL_ON: ${{ inputs.fail-on }}
        BASELINE: ${{ inputs.baseline }}
        SUPPRESSIONS: ${{ inputs.suppressions }}
        SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        args=(--fail-on "$FAIL_ON" --format sarif --output "$SARIF_FILE")
        if [ -n "$BASELINE" ]; then args+=(--baseline "$BASELINE"); fi
        if [ -n "$SUPPRESSIONS" ]; then args+=(--suppressions "$SUPPRESSIONS"); fi
        while IFS=$' \t\r' read -r target; do
          case "$target" in
            "") ;;
            -*) args+=("./$target") ;;
            *) args+=("$target") ;;
          esac
        done <<< "$TARGETS"
        node "$GITHUB_ACTION_PATH/dist/cli/main.js" scan "${args[@]}"
