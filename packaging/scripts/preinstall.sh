#!/bin/sh
# Makes the user that jobs run as, and the group that may control the agent. The user is not in it.
set -e

for group in ejd ejd-admin; do
	getent group $group >/dev/null || groupadd --system $group
done
if ! getent passwd ejd >/dev/null; then
	# Its home is not the state folder, which jobs must not read.
	useradd --system --gid ejd --home-dir /var/lib/ejd-home --no-create-home --shell /usr/sbin/nologin --comment "ejd jobs" ejd
	install -d -o ejd -g ejd -m 750 /var/lib/ejd-home
fi
