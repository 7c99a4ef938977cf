name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      PYTHON: python
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - name: The quickstart
        run: scripts/quickstart.sh
      - name: The quick tests
        if: runner.os != 'Linux'
        run: scripts/test.sh -m "not slow"
      - name: All the tests, the linters and the installs
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq && sudo apt-get install -qq gettext
          .ci/run
