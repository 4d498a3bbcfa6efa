name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    env:
      CCACHE_DIR: /var/cache/ccache
      CCACHE_MAXSIZE: 500M
    steps:
      - run: apt-get update && apt-get install -y git ca-certificates bzip2 zstd
      - uses: actions/checkout@v4
      - uses: ./.github/actions/nvcc
      - uses: actions/cache@v4
        with:
          path: /var/cache/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run

  wheel:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 120
    steps:
      - run: apt-get update && apt-get install -y git ca-certificates bzip2
      - uses: actions/checkout@v4
      - uses: ./.github/actions/nvcc
      - run: scripts/wheel
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*.whl
