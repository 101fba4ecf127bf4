scripts: /opt/jobs
elasticjob:
  regCenter:
    serverLists: localhost:2181
    namespace: orders
  jobs:
    settle:
      elasticJobType: SCRIPT
      description: 结算
      cron: 0 0/5 9-17 ? * 2-6
      timeZone: GMT+08:00
      shardingTotalCount: 3
      shardingItemParameters: 0=Beijing, 2=010
      jobParameter: 1.10
      jobShardingStrategyType: ROUND_ROBIN
      failover: true
      misfire: true
      overwrite: true
      props:
        script.command.line: ${scripts}/settle.sh --mode "full" $HOME
    ping-hook:
      elastic-job-type: HTTP
      sharding-total-count: 1
      disabled: true
      props:
        http:
          uri: http://app.test/run?a=1
          method: post
          data: '{"a": 1}'
        "[http.content.type]": application/json
        http.read.timeout.milliseconds: 60000
