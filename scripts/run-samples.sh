#!/bin/sh
# Runs bin/ejd on the sample jobs, apart from any other ejd on this host.
set -eu
checkout=$(pwd -P)
jobs=$checkout/configs/jobs.d
state=$checkout/.cache/run

# The agent refuses job files that everybody may write or replace.
open_to_all() {
	dir=$jobs
	while [ -n "$dir" ]; do
		find "$dir" -maxdepth 0 -perm -o+w ! -perm -1000
		dir=${dir%/*}
	done
	find "$jobs" -type f -perm -o+w
}

umask 022
if [ -n "$(open_to_all)" ]; then
	private=$(mktemp -d -t ejd-samples.XXXXXX)
	cp -R "$jobs" "$private"
	jobs=$private/jobs.d state=$private/state
	echo "Everybody may write to this checkout, so the samples run from a copy."
fi

quoted() { printf "'%s'" "$(printf %s "$1" | sed "s/'/''/g")"; }

# bin/ejd follows the file beside it for as long as this agent answers.
rm -f bin/ejd.yaml
cat >bin/ejd.yaml <<CONFIG
# Written by \`make run\`.
jobs_dir: $(quoted "$jobs")
state_dir: $(quoted "$state")
log: {job_output: true}
http: {listen: "127.0.0.1:0"}
CONFIG

echo "Running the jobs in $jobs; edit one, and the agent follows."
echo "In another terminal, try \`bin/ejd status\` or \`bin/ejd dashboard\`. Ctrl-C stops the agent."
# The flags overrule EJD_* variables that are meant for a real agent.
exec bin/ejd agent --config bin/ejd.yaml --jobs-dir "$jobs" --state-dir "$state" --zk=
