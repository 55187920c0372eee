# Builds the packages for every platform, tests those for Linux and Windows on x86-64, and for a tag drafts
# a release with them. docs/internals/packaging.md says more.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  build:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    # Debian 12 decides the oldest glibc on which the results run.
    container: ${{ matrix.container }}
    timeout-minutes: 90
    strategy:
      matrix:
        include:
          - name: x86_64
            runner: ubuntu-24.04
            container: rust:1.95.0-bookworm
            debian: clang gcc-mingw-w64-x86-64-win32 musl-tools patchelf zip
            packages: linux windows
          - name: arm64
            runner: ubuntu-24.04-arm
            container: rust:1.95.0-bookworm
            debian: musl-tools patchelf zip
            packages: linux cli deb c godot
          - name: macos
            runner: macos-15
            packages: macos cli c unity godot
          # The runner has the NDK, and names it in ANDROID_NDK_HOME.
          - name: android
            runner: ubuntu-24.04
            packages: android c unity godot
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag names the version
        if: github.ref_type == 'tag'
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Install Debian's packages
        if: matrix.debian
        run: |
          git config --global --add safe.directory "$PWD"
          apt-get update
          apt-get install --yes --no-install-recommends ${{ matrix.debian }}
      - name: Install bash and the GNU tools
        if: runner.os == 'macOS'
        run: |
          brew install bash coreutils gnu-tar
          printf '%s\n' "$(brew --prefix)"/opt/{coreutils,gnu-tar}/libexec/gnubin "$(brew --prefix)/bin" >>"$GITHUB_PATH"
      - uses: actions/setup-node@v5
        if: matrix.name == 'x86_64'
        with:
          node-version: 22
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: tools/package ${{ matrix.packages }}
        env:
          DEB_MAINTAINER: ${{ vars.DEB_MAINTAINER }}
      - uses: actions/upload-artifact@v4
        with:
          name: part-${{ matrix.name }}
          path: target/packages
          if-no-files-found: error

  test:
    needs: build
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95.0-bookworm
      # The tests make network and mount namespaces.
      options: --privileged --init
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: actions/download-artifact@v5
        with:
          pattern: part-*
          path: target/parts
      - run: git config --global --add safe.directory "$PWD"
      - run: apt-get update && apt-get install --yes --no-install-recommends zip
      - run: tools/package --merge target/parts/*
      - run: tools/test packages target/packages
        env:
          CARGO_INCREMENTAL: 0
          CARGO_PROFILE_DEV_DEBUG: false
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/packages

  draft:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: packages
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "CHANGELOG.md lists the changes." -- *
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
