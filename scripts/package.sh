#!/bin/sh
# usage: package.sh NFPM BINARY MANUAL ARCH VERSION DIST
# Packs one binary as a .deb, an .rpm and a tarball, each laid out by install.sh.
set -eu
umask 022
nfpm=$1 binary=$2 manual=$3 dist=$6
STAGE=$(mktemp -d)
trap 'rm -rf "$STAGE"' EXIT
export ARCH="$4" VERSION="$5" STAGE
mkdir -p "$dist"

scripts/install.sh "$binary" "$manual" /usr "$STAGE"
gzip -9n "$STAGE"/usr/share/man/man1/*
for format in deb rpm; do
	"$nfpm" package --config packaging/nfpm.yaml --packager $format --target "$dist"
done

name=ejd_${VERSION}_linux_$ARCH
scripts/install.sh "$binary" "$manual" /usr/local "$STAGE/tarball"
mv "$STAGE/tarball/usr/local" "$STAGE/$name"
tar -czf "$dist/$name.tar.gz" --owner=0 --group=0 --sort=name -C "$STAGE" "$name"
echo "created package: $dist/$name.tar.gz"
