#!/bin/sh
# Stops the agent on removal ("remove" from dpkg, 0 from rpm), and never on an upgrade.
set -e

case $1 in
remove | 0) ;;
*) exit 0 ;;
esac

if [ -d /run/systemd/system ]; then
	echo "Stopping ejd, once its running commands have finished."
	systemctl stop ejd.service
fi
# dpkg keeps a service enabled until it is purged, like the rest of its configuration.
if [ "$1" = 0 ] && command -v systemctl >/dev/null; then
	systemctl --quiet disable ejd.service
fi
