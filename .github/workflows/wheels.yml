# cibuildwheel's options are in pyproject.toml.
name: wheels

on:
  push:
    branches: [main]
  pull_request:
  release:
    types: [published]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  wheels:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: manylinux_x86_64, runner: ubuntu-24.04 }
          - { platform: musllinux_x86_64, runner: ubuntu-24.04 }
          - { platform: manylinux_aarch64, runner: ubuntu-24.04-arm }
          - { platform: musllinux_aarch64, runner: ubuntu-24.04-arm }
          - { platform: macosx_x86_64, runner: macos-15-intel }
          - { platform: macosx_arm64, runner: macos-15 }
          - { platform: win_amd64, runner: windows-2025 }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install "cibuildwheel~=4.4.0"
      - name: Build and test
        run: python -m cibuildwheel --output-dir wheelhouse
        env:
          CIBW_BUILD: cp3*-${{ matrix.platform }}
      - uses: actions/upload-artifact@v6
        with:
          name: dist-${{ matrix.platform }}
          path: wheelhouse/*.whl
          if-no-files-found: error
      - name: Take the fingerprint
        if: ${{ !startsWith(matrix.platform, 'musl') }} # the runner cannot load those wheels
        run: |
          python -m pip install wheelhouse/*-abi3-*.whl
          python tests/fingerprint.py > "${{ matrix.platform }}.txt"
      - uses: actions/upload-artifact@v6
        if: ${{ !startsWith(matrix.platform, 'musl') }}
        with:
          name: fingerprint-${{ matrix.platform }}
          path: ${{ matrix.platform }}.txt
          if-no-files-found: error

  same-bits:
    needs: wheels
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: fingerprint-*
          merge-multiple: true
      - run: diff -u --strip-trailing-cr --from-file manylinux_x86_64.txt ./*.txt

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install build
      - run: python -m build --sdist
      - name: Install and run it
        run: |
          python -m pip install dist/*.tar.gz
          python tests/fingerprint.py
      - name: Check that the tag names this version
        if: github.event_name == 'release'
        run: test -f "dist/cypix-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v6
        with:
          name: dist-sdist
          path: dist/*.tar.gz
          if-no-files-found: error

  publish:
    if: github.event_name == 'release'
    needs: [wheels, same-bits, sdist]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write # trusted publishing
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
