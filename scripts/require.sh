#!/bin/sh
# usage: require.sh PROGRAM...
# Installs from Debian those of the programs that are missing, and leaves no service running.
set -eu
PATH=$PATH:/usr/sbin:/sbin

has() { command -v "$1" >/dev/null; }

present() {
	case $1 in
	zookeeper) [ -n "${ZOOKEEPER_HOME-}" ] || [ -f /usr/share/java/zookeeper.jar ] ;;
	postgresql) has initdb || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 ;;
	*) has "$1" ;;
	esac
}

package_of() {
	case $1 in
	promtool) echo prometheus ;;
	systemd-nspawn) echo systemd-container ;;
	*) echo "$1" ;;
	esac
}

missing='' packages=''
for program; do
	if ! present "$program"; then
		missing="$missing $program"
		packages="$packages $(package_of "$program")"
	fi
done
[ -n "$missing" ] || exit 0

give_up() {
	echo "Missing:$missing. $1" >&2
	echo "On Debian, run as root: apt-get install --no-install-recommends$packages" >&2
	echo "Elsewhere, put them on PATH; for ZooKeeper, set ZOOKEEPER_HOME to an unpacked release." >&2
	exit 1
}

has apt-get || give_up "There is no apt-get to install them with."
if [ "$(id -u)" -ne 0 ]; then
	has sudo || give_up "Installing them needs root, and there is no sudo."
	echo "Installing$packages with sudo."
	# shellcheck disable=SC2086 # a list of words
	sudo "$0" $missing || give_up "They could not be installed with sudo."
	exit
fi

# Debian starts a server as it installs it, unless this program says no.
policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
	trap 'rm -f $policy' EXIT
	trap 'exit 1' HUP INT TERM
	printf '#!/bin/sh\nexit 101\n' >$policy
	chmod 755 $policy
fi

export DEBIAN_FRONTEND=noninteractive
apt-get update -qq || echo "apt-get update failed; trying the package lists that there are." >&2
# shellcheck disable=SC2086 # a list of words
apt-get install -qq -o DPkg::Lock::Timeout=300 --no-install-recommends $packages || give_up "apt-get failed."

# The tests start servers of their own, so these need not start at boot either.
for package in $packages; do
	if has systemctl && systemctl --quiet is-enabled "$package.service" 2>/dev/null; then
		systemctl --quiet disable "$package.service"
	fi
done
