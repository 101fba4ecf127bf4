#!/bin/sh
# usage: boot.sh PACKAGE-DIR deb|rpm [STEP...]
# Boots a throwaway Debian with no network, and runs the steps of check.sh in it.
set -eu
[ "$(id -u)" -eq 0 ] || exec sudo "$0" "$@"
umask 022
PATH=$PATH:/usr/sbin:/sbin
packages=$1
shift

# Bootstrapping takes a minute or two, so the result is kept. Remove it to start afresh.
programs=systemd,systemd-sysv,procps,jq,sudo,rpm
base=/var/cache/ejd-test-systemd/bookworm,$programs
if [ ! -d $base ]; then
	rm -rf $base.partial
	mkdir -p $base.partial
	nice debootstrap --variant=minbase --include=$programs bookworm $base.partial
	mv $base.partial $base
fi

root=$(mktemp -d $base.XXXXXX)
trap 'rm -rf --one-file-system "$root"' EXIT
trap 'exit 1' HUP INT TERM
cp -a $base/. "$root"
mkdir "$root/test"
cp "$packages"/*."$1" "$(dirname "$0")/check.sh" "$root/test"
cat >"$root/etc/systemd/system/check.service" <<UNIT
[Unit]
Wants=multi-user.target
After=multi-user.target
SuccessAction=exit-force
FailureAction=exit-force

[Service]
Type=oneshot
ExecStart=/bin/sh /test/check.sh $*
ExecStartPost=/bin/touch /test/passed
StandardOutput=file:/test/log
UNIT

# The container's exit status says nothing of the checks: the file "passed" does.
timeout --kill-after=30 600 systemd-nspawn --quiet --directory="$root" --machine="ejd-test-$$" \
	--register=no --keep-unit --private-network --link-journal=no --console=read-only \
	--boot systemd.unit=check.service </dev/null >"$root/test/console" 2>&1 || true
cat "$root/test/log" || cat "$root/test/console"
[ -e "$root/test/passed" ]
