# The systems that .ci/run cannot reach from one Linux machine.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  suite:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y meson libcmocka-dev libsleef-dev
      - if: runner.os == 'macOS'
        run: brew install meson pkgconf cmocka sleef
      - run: meson setup build -Dtests=enabled -Dsleef=enabled -Dbench=disabled
      - run: meson test -C build --print-errorlogs --suite library
      - run: cargo test

  # The suite needs POSIX, so Windows gets the golden vectors.
  windows:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: windows-2022, cmake: -A x64 }
          - { os: windows-2022, cmake: -A Win32 }
          - { os: windows-2022, cmake: -A x64 -T ClangCL }
          - { os: windows-11-arm, cmake: -A ARM64 }
          - { os: windows-11-arm, cmake: -A ARM64EC }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - run: cmake -S tests/golden -B build ${{ matrix.cmake }}
      - run: cmake --build build --config Release
      - run: ctest --test-dir build -C Release --output-on-failure --no-tests=error
      - if: matrix.cmake == '-A x64'
        run: cargo test
