#!/bin/sh
# Prints this checkout's version in a form that dpkg and rpm both accept and order:
# 1.2.0 at the tag v1.2.0, and 1.2.0+3.g1a2b3c4 three commits later.
set -eu

if ! commit=$(git rev-parse --short HEAD 2>/dev/null); then
	echo 0.0.0
	exit
fi
tag=$(git describe --tags --abbrev=0 --match 'v[0-9]*' 2>/dev/null) || tag=
ahead=$(git rev-list --count "${tag:+$tag..}HEAD")
dirty=$(git --no-optional-locks status --porcelain --untracked-files=no)

# A tilde sorts 1.2.0~rc1 before 1.2.0.
version=$(echo "${tag:-v0.0.0}" | sed 's/^v//; s/-/~/g')
if [ "$ahead" -gt 0 ] || [ -n "$dirty" ]; then
	version=$version+$ahead.g$commit${dirty:+.dirty}
fi
echo "$version"
