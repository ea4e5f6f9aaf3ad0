name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, python: "3.11", cc: gcc, command: bash .ci/run }
          - { os: ubuntu-24.04, python: "3.13", cc: clang, command: make test }
          - { os: ubuntu-24.04, python: "3.11", cc: gcc, command: make test-checked }
          - { os: ubuntu-24.04, python: "3.11", cc: gcc, command: make test-minimum }
          - { os: ubuntu-24.04-arm, python: "3.12", cc: gcc, command: make test }
    runs-on: ${{ matrix.os }}
    env:
      CC: ${{ matrix.cc }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: ${{ matrix.command }}

  desktop:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install OpenMP, which the wheels of LightGBM and XGBoost link to
        if: runner.os == 'macOS'
        run: brew install libomp
      - run: python -m pip install --upgrade pip
      - run: python -m pip install --editable . --group test
      - run: python -m pytest -q -k "not spark"
