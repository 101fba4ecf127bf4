#!/bin/sh
# dpkg passes "configure" and any earlier version; rpm passes 1 to install and 2 to upgrade.
set -e

case "$1 ${2-}" in
"configure " | "1 ")
	if command -v systemctl >/dev/null; then
		systemctl --quiet enable ejd.service || echo "ejd: the service was not enabled" >&2
	fi
	;;
esac

[ -d /run/systemd/system ] || exit 0
systemctl daemon-reload
if systemctl --quiet is-active ejd.service; then
	# The agent executes the new binary in place, while its warden and commands carry on.
	systemctl kill --kill-who=main --signal=SIGUSR2 ejd.service
elif systemctl --quiet is-enabled ejd.service; then
	# Debian's wrapper obeys the host's policy-rc.d.
	starter=$(command -v deb-systemd-invoke) || starter=systemctl
	"$starter" start ejd.service || echo "ejd: the agent did not start; see journalctl -u ejd" >&2
fi
