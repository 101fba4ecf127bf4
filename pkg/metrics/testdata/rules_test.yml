rule_files: [../../../configs/prometheus/ejd.rules.yml]
evaluation_interval: 1m
tests:
  - name: a run fails on one of two agents, and a later one is ok
    interval: 1m
    input_series:
      - {series: 'ejd_job_last_success_timestamp_seconds{job_name="a",instance="x"}', values: 100x5 300x5}
      - {series: 'ejd_job_last_failure_timestamp_seconds{job_name="a",instance="x"}', values: 200x11}
      - {series: 'ejd_job_last_success_timestamp_seconds{job_name="a",instance="y"}', values: 200x5 300x5}
      - {series: 'ejd_job_last_failure_timestamp_seconds{job_name="never-ok",instance="y"}', values: 200x11}
      - {series: 'ejd_job_last_success_timestamp_seconds{job_name="fine",instance="y"}', values: 200x11}
    alert_rule_test:
      - eval_time: 4m
        alertname: EjdJobFailing
        exp_alerts:
          - exp_labels: {job_name: a, severity: warning}
            exp_annotations: {summary: The latest run of a failed; see ejd history --failed a}
          - &never
            exp_labels: {job_name: never-ok, severity: warning}
            exp_annotations: {summary: The latest run of never-ok failed; see ejd history --failed never-ok}
      - {eval_time: 8m, alertname: EjdJobFailing, exp_alerts: [*never]}

  - name: one agent is well, and then all goes wrong with it
    interval: 1m
    input_series:
      - {series: 'up{job="ejd",instance="x"}', values: 1x40 0x40}
      - {series: 'ejd_healthy{job="ejd",instance="x"}', values: 1x40 0x40}
      - {series: 'ejd_leader{job="ejd",instance="x"}', values: 1x40 0x40}
      - {series: 'ejd_leader{job="ejd",instance="y"}', values: 0x81}
      - {series: 'ejd_problems{job="ejd",instance="x"}', values: 0x40 2x40}
      - {series: 'ejd_failovers_total{job="ejd",instance="x"}', values: 0x5 9x34 9+1x40}
      - {series: 'ejd_repairs_total{job="ejd",instance="x"}', values: 0x5 9x34 9+1x40}
      - {series: 'ejd_missed_slots_total{job="ejd",instance="x"}', values: 0x40 0+1x40}
      - {series: 'ejd_start_lateness_seconds_bucket{job="ejd",instance="x",le="5.0"}', values: 0+1x40 40x40}
      - {series: 'ejd_start_lateness_seconds_bucket{job="ejd",instance="x",le="15.0"}', values: 0+1x81}
      - {series: 'ejd_start_lateness_seconds_bucket{job="ejd",instance="x",le="+Inf"}', values: 0+1x81}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 40m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="EjdAgentDown"}', value: 1}
          - {labels: '{alertname="EjdAgentUnhealthy"}', value: 1}
          - {labels: '{alertname="EjdNoLeader"}', value: 1}
          - {labels: '{alertname="EjdAgentProblems"}', value: 1}
          - {labels: '{alertname="EjdStartsLate"}', value: 1}
          - {labels: '{alertname="EjdRepeatedFailovers"}', value: 1}
          - {labels: '{alertname="EjdRepeatedRepairs"}', value: 1}
          - {labels: '{alertname="EjdSlotsMissed"}', value: 1}
