# Copy to .github/workflows/ in a repository that holds cplab. Times are gated only on the hardware that the
# baseline ran on, so a runner of your own does better than GitHub's, whose processors vary.
name: cplab nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Make this run the baseline
        type: boolean
        default: false

permissions:
  contents: read

concurrency: cplab-nightly

jobs:
  nightly:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6

      # A cache cannot be overwritten, so each run saves its own and the next takes the latest.
      - uses: actions/cache/restore@v5
        with:
          path: out/nightly
          key: cplab-nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: cplab-nightly-

      # GitHub drops a cache that has not been used for a week. After the first run, a missing baseline therefore
      # fails the job, until someone starts the workflow by hand with "accept".
      - name: Run, compare and publish
        env:
          ACCEPT: ${{ inputs.accept && 'yes' || '' }}
          HAS_RUN_BEFORE: ${{ github.run_number > 1 && 'yes' || '' }}
        run: >-
          scripts/nightly --sweep examples/sweeps/nightly.yaml
          ${ACCEPT:+--accept} ${HAS_RUN_BEFORE:+--require-baseline}

      - if: always()
        uses: actions/cache/save@v5
        with:
          path: out/nightly
          key: cplab-nightly-${{ github.run_id }}-${{ github.run_attempt }}

      - if: always() && hashFiles('out/nightly/published/summary.md') != ''
        run: cat out/nightly/published/summary.md >> "$GITHUB_STEP_SUMMARY"

      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: cplab-report
          path: out/nightly/published
