name: 重建-index_2.0
description: Rebuild the search index
schedule: "*/5 * * * *"
timezone: Asia/Shanghai
command: |
  cd shard-$EJD_SHARD_INDEX
  ./reindex --day $(date +%Y%m%d)
shards: [beijing, 010]
parameter: 1.10
strategy: round_robin
hosts: {zone: a}
env: {MODE: no, Mixed.Case: 010, EMPTY: ""}
env_file: reindex.env
dir: /srv/search
user: search
shell: /bin/bash
stdin: hello
timeout: 30m
kill_grace: 3s
background: kill
retries: 2
retry_delay: 1m
failover: true
misfire: all
misfire_deadline: 1d
jitter: 30s
max_parallel: 4
lock: backups
limits: {memory: 2GiB, cpu: 1.5}
max_output: 1MiB
before: ./prepare
after: [./merge, --all, 1]
stream: true
json_argument: true
notify: [ops]
disabled: true
---
name: ping
needs: [重建-index_2.0]
on_disconnect: continue
notify: []
http:
  url: https://example.org/ping
  method: put
  headers: {X-Token: abc}
  body: '{"a": 1}'
---
name: tidy
shards: every_host
command: [rm, -f, /var/tmp/old]
