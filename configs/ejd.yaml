# The configuration of an ejd agent. Flags beat EJD_* variables, which beat this file.
# A line that is commented out shows the default, unless it says "for example".
# `man ejd` lists the commands, and `ejd doctor` checks this file.

# Jobs that name no user run as this one. Without the key, they run as the agent's own.
default_user: ejd

# The agent's name, unique in the cluster. The default is the host's name. For example:
#name: web-1

# Jobs choose agents by label. Every agent also has the labels name and host. For example:
#labels: {zone: a}

#jobs_dir: /etc/ejd/jobs.d
#state_dir: /var/lib/ejd

# For jobs that name no zone.
#timezone: UTC

# Commands at once on this agent. The rest wait, oldest slot first.
#max_running: 1024

# On SIGTERM the agent lets its commands finish. To stop them after a time, for example:
#drain_timeout: 1h

#reconcile_interval: 10s

# An agent whose clock is further than this from ZooKeeper's takes no work.
#max_clock_skew: 5s

#log:
#  level: info          # debug, info, warn or error
#  format: text         # or json
#  job_output: false    # copy what commands print into the log

#history:
#  keep: 30d
#  max_size: 1GiB
#  postgres: ""         # also write every run here: postgres://user:password@host/database

# The cluster's first agent makes this file. Copy it to every other host.
#secret_file: /etc/ejd/secret

# With no servers, the agent runs alone on its embedded registry.
#zookeeper:
#  servers: []          # for example [zk1:2181, zk2:2181, zk3:2181]
#  namespace: ejd
#  session_timeout: 10s
#  max_pause: 1m        # cut off for longer, kill the paused commands of failover jobs
#  tls: {ca_file: "", cert_file: "", key_file: ""}

# Agent to agent. The default is the address that reaches ZooKeeper, on port 7421 if it is free.
#peer: {listen: ""}

# The dashboard, the API and metrics are off by default. For example:
#http: {listen: "127.0.0.1:7420"}

# Notifiers are named here, so that job files hold no credentials. For example:
#notifiers:
#  ops: {webhook: "https://hooks.example.org/ejd"}    # or slack, dingtalk, wecom, email, command

# For jobs that name no notifiers. For example:
#notify: [ops]
