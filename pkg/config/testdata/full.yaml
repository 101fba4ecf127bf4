name: 010
labels: {Zone: no, topology.example.org/rack: 1.10}
jobs_dir: jobs
state_dir: /srv/ejd/
secret_file: /run/keys/ejd
timezone: Asia/Shanghai
default_user: batch
max_running: 64
drain_timeout: 1h
reconcile_interval: 2s
max_clock_skew: 500ms
log: {level: debug, format: json, job_output: true}
history: {keep: 7d, max_size: 5MiB, postgres: "postgres://ejd@db/ejd"}
zookeeper:
  servers: [zk1:2181, zk2, "[::1]:2182"]
  namespace: /batch
  session_timeout: 4s
  max_pause: 1m30s
  tls: {ca_file: ca.pem, cert_file: /etc/tls/ejd.pem, key_file: /etc/tls/ejd.key}
peer: {listen: ":7421"}
http: {listen: 127.0.0.1:7420}
notifiers:
  Ops.EU: {webhook: "https://hooks.example.org/ejd"}
  pager: {command: "page --to a,b"}
  mail:
    email:
      server: smtp.example.org:587
      from: ejd@example.org
      to: [a@example.org, b@example.org]
      username: ejd
      password: 007
notify: [Ops.EU, mail]
