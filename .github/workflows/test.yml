name: test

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
        include:
          - { os: ubuntu-latest, python: python3 }
          - { os: macos-latest, python: python3 }
          - { os: windows-latest, python: python }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # Lesson 09 is skipped without its engines. On Windows its Sail cells cannot run, so there it stays skipped.
      - run: ${{ matrix.python }} run.py engines
        if: runner.os != 'Windows'
      - run: ${{ matrix.python }} run.py test
