#!/bin/sh
# usage: install.sh BINARY MANUAL PREFIX DESTDIR
# Lays out ejd under DESTDIR/PREFIX, and touches nothing in /etc.
# MANUAL is the folder of manual pages and completions.
set -eu
umask 022
binary=$1 manual=$2 prefix=${3%/} root=$4$3

# install replaces the file rather than rewriting it, so a running agent is unharmed.
install -D -m 755 "$binary" "$root/bin/ejd"

mkdir -p "$root/lib/systemd/system"
sed "s|/usr/bin/ejd|$prefix/bin/ejd|" systemd/ejd.service >"$root/lib/systemd/system/ejd.service"

# copy_tree gives the files the usual modes, whatever the checkout's are.
copy_tree() {
	(cd "$1" && find . -type f) | while read -r file; do
		install -D -m 644 "$1/$file" "$2/$file"
	done
}
copy_tree "$manual" "$root/share"
copy_tree configs "$root/share/ejd"
copy_tree docs "$root/share/doc/ejd/docs"
install -m 644 README.md CHANGELOG.md "$root/share/doc/ejd"
