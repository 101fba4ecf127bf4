# Alert rules for ejd. List this file under rule_files, and scrape every agent as job "ejd".
# With several clusters, add the label that tells them apart to each "by".
groups:
  - name: ejd-agents
    rules:
      - alert: EjdAgentDown
        expr: up{job="ejd"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The agent at {{ $labels.instance }} does not answer"

      - alert: EjdAgentUnhealthy
        expr: ejd_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The agent at {{ $labels.instance }} cannot do its work; its /healthz says why"

      - alert: EjdNoLeader
        expr: sum by (job) (ejd_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No agent leads, so no shard can move and no edit takes effect"

      - alert: EjdAgentProblems
        expr: ejd_problems > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The agent at {{ $labels.instance }} has problems; see ejd status"

      - alert: EjdStartsLate
        expr: histogram_quantile(0.9, sum by (instance, le) (rate(ejd_start_lateness_seconds_bucket[10m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The agent at {{ $labels.instance }} starts commands over 5 s late; see its load and max_running"

      - alert: EjdRepeatedFailovers
        expr: sum by (job) (increase(ejd_failovers_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Attempts keep being lost with their agents, and started again"

      - alert: EjdRepeatedRepairs
        expr: sum by (job) (increase(ejd_repairs_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The registry keeps needing repairs; the agents' logs say which"

  - name: ejd-jobs
    rules:
      # Both times are slots, so a run that failed on one agent and was ok on another compares equal.
      - alert: EjdJobFailing
        expr: |
          max by (job_name) (ejd_job_last_failure_timestamp_seconds)
          unless
          (max by (job_name) (ejd_job_last_success_timestamp_seconds) > max by (job_name) (ejd_job_last_failure_timestamp_seconds))
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The latest run of {{ $labels.job_name }} failed; see ejd history --failed {{ $labels.job_name }}"

      - alert: EjdSlotsMissed
        expr: sum by (job) (increase(ejd_missed_slots_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Slots were missed; see ejd history --failed"
