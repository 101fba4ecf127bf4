cron: 0 0/5 9-17 ? * 2-6
description: 结算
disabled: false
failover: true
jobName: settle
jobParameter: '1.10'
jobShardingStrategyType: ROUND_ROBIN
maxTimeDiffSeconds: -1
misfire: true
monitorExecution: true
overwrite: false
props:
  script.command.line: /opt/jobs/settle.sh --mode full $HOME
reconcileIntervalMinutes: 10
shardingItemParameters: 0=Beijing,2=010
shardingTotalCount: 3
staticSharding: false
timeZone: GMT+08:00
