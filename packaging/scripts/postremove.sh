#!/bin/sh
# A purge takes the agent's state. Job files, the cluster's secret, and the user with its home stay.
set -e

if [ "$1" = purge ]; then
	rm -rf /var/lib/ejd /etc/systemd/system/multi-user.target.wants/ejd.service
fi
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
fi
