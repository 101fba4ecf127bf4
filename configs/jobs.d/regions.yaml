description: Work that is split three ways
# With six fields the first is the second. Five are read as in a crontab.
schedule: "*/5 * * * * *"

# One shard for each parameter, or a count such as 8. A cluster spreads them over its agents.
shards: [beijing, berlin, lima]
command: |
  echo "syncing $EJD_SHARD_PARAM (shard $EJD_SHARD_INDEX of $EJD_SHARD_TOTAL)"
  sleep $((EJD_SHARD_INDEX + 1))

# After this long the whole process tree gets SIGTERM, and later SIGKILL.
timeout: 1m
# If a host is lost in mid-run, another starts the shard again.
failover: true
