name: Benchmark

on: pull_request

permissions:
  contents: read

jobs:
  compare:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make .venv/built .venv/group-bench
      - name: Time base and head on this runner
        shell: bash
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: make compare | tee -a "$GITHUB_STEP_SUMMARY"
