#!/bin/sh
# usage: check.sh deb|rpm [STEP...]
# The life of a package under a real systemd. boot.sh runs this inside a container.
set -eu
[ -f /test/check.sh ] || { echo "This changes the whole system; run make test-systemd." >&2; exit 2; }
home=/var/lib/ejd-home
format=$1
shift

fail() {
	echo "FAILED: $1"
	systemctl --no-pager status ejd.service || true
	journalctl --no-pager --lines=80 --unit=ejd.service
	ejd status || true
	exit 1
}

# check WHAT COMMAND... holds now; await WHAT COMMAND... comes to hold within a minute.
check() {
	what=$1
	shift
	"$@" >/test/last 2>&1 || { cat /test/last; fail "$what"; }
	echo "ok: $what"
}

await() { check "$1" retry "$@"; }

retry() {
	shift
	deadline=$(($(date +%s) + 60))
	until "$@" >/test/attempt 2>&1; do
		[ "$(date +%s)" -lt $deadline ] || { cat /test/attempt; return 1; }
		sleep 0.1
	done
}

not() { ! "$@"; }
as() { runuser --user "$@"; }
agent_pid() { systemctl show --value --property=MainPID ejd.service; }
agent_is() { "/proc/$(agent_pid)/exe" version | grep "^ejd $1 "; }
ticks() { wc -l <$home/ticks; }
ticks_exceed() { [ "$(ticks)" -gt "$1" ]; }
add_job() { cat >"/etc/ejd/jobs.d/$1.yaml"; }
has_job() { ejd status --json | jq -e --arg job "$1" 'any(.jobs[]; .name == $job)'; }
has_problem() { ejd status --json | jq -e --arg text "$1" 'any(.problems[]; .message | test($text))'; }
ended_ok() { ejd status --json | jq -e --arg job "$1" 'any(.jobs[]; .name == $job and .shards[0].last.result == "ok")'; }

install_deb() { timeout 60 dpkg --install /test/ejd_"$1"_*.deb; }
remove_deb() { timeout 60 dpkg --remove ejd; }
# On Debian, rpm's database knows nothing of /bin/sh and useradd.
install_rpm() { timeout 60 rpm --upgrade --nodeps /test/ejd-"$1"-*.rpm; }
remove_rpm() { timeout 60 rpm --erase ejd; }

step_install() {
	check "the package installs" "install_$format" 0.0.1
	check "systemd accepts the unit" systemd-analyze verify --man=no --recursive-errors=no ejd.service
	check "the service is enabled" systemctl is-enabled ejd.service
	check "the user ejd has a home" as ejd -- touch $home/file
	check "ejd cannot read the configuration" not as ejd -- cat /etc/ejd/ejd.yaml
	useradd --groups ejd-admin admin
	check "ejd-admin can" as admin -- cat /etc/ejd/ejd.yaml
	check "the manual, completions, schema and alert rules are there" ls /usr/share/man/man1/ejd.1.gz \
		/usr/share/bash-completion/completions/ejd /usr/share/ejd/job.schema.json /usr/share/ejd/prometheus/ejd.rules.yml
}

step_run() {
	check "the agent is ready" systemctl is-active ejd.service
	add_job tick <<-'JOB'
		schedule: "@every 1s"
		command: id -un >>"$HOME/ticks"
	JOB
	await "status shows that a new job ran" ended_ok tick
	check "it ran as ejd" grep -qx ejd $home/ticks
	check "ejd-admin reaches the agent" as admin -- ejd status --check
	check "ejd does not" not as ejd -- ejd disable tick
	check "ejd can read no state and no secret" test -z "$(find /var/lib/ejd /etc/ejd/secret -type f \
		-exec runuser --user ejd -- test -r {} \; -print)"

	echo 'ejd ALL=(root) NOPASSWD: /usr/bin/touch' >/etc/sudoers.d/ejd
	add_job ordinary <<-'JOB'
		schedule: "@every 1s"
		command: sudo touch /etc/by-job /root/by-job /home/by-job && touch /tmp/by-job
	JOB
	await "a job may use sudo, /etc, /home and /tmp" ls /etc/by-job /root/by-job /home/by-job /tmp/by-job
	rm /etc/ejd/jobs.d/ordinary.yaml
}

step_guard() {
	as ejd -- sh -c "printf 'user: root\ncommand: id\n' >$home/planted.yaml; ln -s /etc/ejd/ejd.yaml $home/env"
	ln -s $home/planted.yaml /etc/ejd/jobs.d/
	await "a job file that ejd can change is refused" has_problem 'planted.yaml.*belongs to ejd'
	check "its job is unknown" not has_job planted
	rm /etc/ejd/jobs.d/planted.yaml

	add_job borrow <<-JOB
		env_file: $home/env
		command: env
	JOB
	await "the agent has a job whose env_file ejd can redirect" has_job borrow
	check "it fails" not ejd trigger borrow --wait
	check "for that reason" sh -c "ejd history borrow --json | grep 'env_file.*belongs to ejd'"

	add_job redirect <<-'JOB'
		command: '! ln -sf /etc/ejd/secret "$EJD_OUTPUT" && echo mine >"$EJD_OUTPUT"'
		after: grep mine "$EJD_RESULTS"
	JOB
	await "the agent has a job that meddles with EJD_OUTPUT" has_job redirect
	check "it can write the file, and not replace it" ejd trigger redirect --wait
	rm /etc/ejd/jobs.d/borrow.yaml /etc/ejd/jobs.d/redirect.yaml
}

step_reload() {
	pid=$(agent_pid)
	add_job tree <<-'JOB'
		command: setsid sleep 7001 & sleep 7002
	JOB
	check "systemctl reload succeeds" systemctl reload ejd.service
	await "the agent has the new job" has_job tree
	await "jobs go on" ticks_exceed "$(ticks)"

	echo 'max_runing: 9' >>/etc/ejd/ejd.yaml
	check "it fails on a mistake in the configuration" not systemctl reload ejd.service
	await "jobs go on" ticks_exceed "$(ticks)"
	sed -i 's/^max_runing.*/log: {format: json}/' /etc/ejd/ejd.yaml
	check "it succeeds once that is mended" systemctl reload ejd.service
	await "the new setting is in force" sh -c 'journalctl --unit=ejd.service | grep \"msg\":'
	await "jobs go on" ticks_exceed "$(ticks)"
	check "it is the same agent" test "$(agent_pid)" = "$pid"
}

step_kill() {
	check "a process tree is started" ejd trigger tree
	await "its detached child runs" pgrep -xf 'sleep 7001'
	await "its command runs" pgrep -xf 'sleep 7002'
	everyone=$(pgrep -d, -f '^sleep 700[12]$|^[^ ]+ (agent|warden)')
	kill -KILL "$(agent_pid)"
	await "no process outlives a killed agent" not ps -p "$everyone"
	await "systemd starts another" systemctl is-active ejd.service
	await "jobs go on" ticks_exceed "$(ticks)"
}

step_upgrade() {
	add_job long <<-'JOB'
		command: cd && echo started >>long && until [ -e finish ]; do sleep 0.1; done
	JOB
	await "the agent has a long job" has_job long
	check "it is triggered" ejd trigger long
	await "it is running" test -s $home/long
	echo '# edited' >>/etc/ejd/ejd.yaml
	pid=$(agent_pid)

	check "the upgrade does not wait for it" "install_$format" 0.0.2
	await "the agent runs the new binary" agent_is 0.0.2
	await "other jobs go on meanwhile" ticks_exceed $(($(ticks) + 2))
	touch $home/finish
	await "the long run ends ok" ended_ok long
	check "it started once" test "$(cat $home/long)" = started
	check "the configuration is kept" grep -qx '# edited' /etc/ejd/ejd.yaml

	# Longer than WatchdogSec: the new binary must go on feeding the watchdog.
	await "jobs go on for 35 s more" ticks_exceed $(($(ticks) + 35))
	check "the agent was never restarted" test "$(agent_pid)" = "$pid"
}

step_remove() {
	check "the package is removed" "remove_$format"
	check "no agent or warden is left" not pgrep -f '^[^ ]+ (agent|warden)'
	check "no command is left" not pgrep --uid ejd
	check "the binary is gone" test ! -e /usr/bin/ejd
	if [ "$format" = deb ]; then
		check "the configuration and the state stay" ls /etc/ejd/ejd.yaml /var/lib/ejd
		check "the package is purged" dpkg --purge ejd
		check "they are gone" test ! -e /etc/ejd/ejd.yaml -a ! -e /var/lib/ejd
	else
		check "the edited configuration and the state stay" ls /etc/ejd/ejd.yaml.rpmsave /var/lib/ejd
	fi
	check "the job files and the secret stay" ls /etc/ejd/jobs.d/tick.yaml /etc/ejd/secret
	check "the service is no longer enabled" test ! -L /etc/systemd/system/multi-user.target.wants/ejd.service
}

[ $# -gt 0 ] || set -- install run guard reload kill upgrade remove
for step; do
	echo "== $step"
	"step_$step"
done
