#!/usr/bin/env bash
# Installs the missing Debian or Ubuntu packages that Stoker needs, and builds it in build/.
# bench/run and tests/run call this. All it says goes to standard error.
#
# usage: ./setup.sh [TARGET...]          build the ninja targets; by default, everything
#        ./setup.sh --install PACKAGE... only install these further packages
set -euo pipefail
cd "$(dirname "$0")"
exec >&2

required=(gcc g++ libc6-dev meson ninja-build pkg-config python3 libcmocka-dev
    libcsv-dev libjansson-dev libjpeg-dev liblmdb-dev libopenblas-dev libpng-dev
    libutf8proc-dev libxxhash-dev zlib1g-dev)
# Without these, PNG is slower, there is no WebP, TIFF, zip, zstd, snappy, S3, HTTP or tokenizer with
# its own pattern, and the Python package is not built or tested.
optional=(libdeflate-dev libwebp-dev libtiff-dev libzip-dev libzstd-dev libsnappy1v5 libpcre2-dev
    libcurl4-openssl-dev libssl-dev libexpat1-dev python3-dev python3-numpy python3-pytest)

is_installed() {
    [ "$(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

lists_are_fresh=false
install_missing() {
    local package missing=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing with apt-get: ${missing[*]}"
    # One unreachable repository fails the update, though the packages may be in another.
    $lists_are_fresh || as_root apt-get update -qq || true
    lists_are_fresh=true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        "${missing[@]}" >/dev/null
}

# apt-get installs all or nothing, so each optional package gets a call of its own.
install_packages() {
    local package
    install_missing "${required[@]}" "$@"
    for package in "${optional[@]}"; do
        install_missing "$package" || echo "Going on without $package, which is optional."
    done
}

# Ranks that start together must not build over each other.
exec 9<"$(basename "$0")"
flock 9

if [ "${1:-}" = --install ]; then
    install_packages "${@:2}"
    exit
fi

if [ ! -f build/build.ninja ]; then
    if command -v dpkg-query >/dev/null; then
        install_packages
    else
        echo "This is not Debian or Ubuntu. You need the equivalents of: ${required[*]}"
    fi
    echo "Configuring in $PWD/build"
    output=$(meson setup build 2>&1) || { echo "$output"; exit 1; }
fi

if ! ninja -C build -n "$@" | grep -q 'no work to do'; then
    echo "Building"
    if [ -t 2 ]; then
        ninja -C build "$@"
    else
        output=$(ninja -C build "$@" 2>&1) || { echo "$output"; exit 1; }
    fi
fi
