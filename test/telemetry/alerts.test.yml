# For `promtool test rules`. An entry without exp_alerts expects that nothing fires.
rule_files: [../../deploy/monitoring/alerts.yml]
tests:
  - name: one gateway that finds a fault is enough
    interval: 1m
    input_series:
      - { series: 'holdpoint_verification_ok{stream="main",instance="a"}', values: 1x20 }
      - { series: 'holdpoint_verification_ok{stream="main",instance="b"}', values: 1x4 0x15 }
    alert_rule_test:
      - { alertname: HoldpointVerificationFailed, eval_time: 4m }
      - alertname: HoldpointVerificationFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, stream: main }
            exp_annotations: { summary: The log of the stream main does not verify }

  - name: one missed anchor is not an outage
    interval: 1m
    input_series:
      - { series: 'holdpoint_anchor_failures_total{target="file"}', values: 0 1x50 }
      - { series: 'holdpoint_anchor_failures_total{target="webhook"}', values: 0+1x50 }
    alert_rule_test:
      - { alertname: HoldpointAnchorsFailing, eval_time: 15m }
      - alertname: HoldpointAnchorsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, target: webhook }
            exp_annotations: { summary: Anchors cannot be written to the webhook }

  - name: two gateways do not double the unknown executions
    interval: 1m
    input_series:
      - { series: 'holdpoint_actions{status="unknown",instance="a"}', values: 0x4 2x15 }
      - { series: 'holdpoint_actions{status="unknown",instance="b"}', values: 0x4 2x15 }
      - { series: 'holdpoint_actions{status="executing"}', values: 7x20 }
    alert_rule_test:
      - { alertname: HoldpointExecutionUnknown, eval_time: 4m }
      - alertname: HoldpointExecutionUnknown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: Nobody knows how 2 execution(s) ended }

  - name: a failover is quiet, and the loss of the last ledger is not
    interval: 1m
    input_series:
      - { series: 'holdpoint_log_commits{stream="main"}', values: 0x20 }
      - { series: 'holdpoint_log_commits{stream="other"}', values: 5x20 }
      - { series: 'holdpoint_ledger_leading{stream="main",instance="a"}', values: 1 1 0x18 }
      - { series: 'holdpoint_ledger_leading{stream="main",instance="b"}', values: _ _ 1 1 1 stale }
      - { series: 'holdpoint_ledger_leading{stream="other",instance="a"}', values: 1x20 }
    alert_rule_test:
      - { alertname: HoldpointNoLeader, eval_time: 4m }
      - alertname: HoldpointNoLeader
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, stream: main }
            exp_annotations: { summary: No ledger leads the stream main }

  - name: one new term is not flapping
    interval: 1m
    input_series:
      - { series: 'holdpoint_ledger_terms_total{stream="main"}', values: 1 2 2 2 2+5x15 }
    alert_rule_test:
      - { alertname: HoldpointLeaderFlapping, eval_time: 4m }
      - alertname: HoldpointLeaderFlapping
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, stream: main }
            exp_annotations: { summary: The ledger of the stream main keeps starting again }

  - name: a service is down when its last replica is
    interval: 1m
    input_series:
      - { series: 'holdpoint_service_connected{service="gateway"}', values: 1x20 }
      - { series: 'holdpoint_service_connected{service="approval-broker"}', values: 1x20 }
      - { series: 'holdpoint_service_connected{service="capability-executor"}', values: 1x20 }
      - { series: 'holdpoint_service_connected{service="action-ledger"}', values: 1x20 }
      - { series: 'holdpoint_service_connected{service="policy",instance="a"}', values: 1 0x19 }
      - { series: 'holdpoint_service_connected{service="policy",instance="b"}', values: 1x4 stale }
    alert_rule_test:
      - { alertname: HoldpointServiceDown, eval_time: 4m }
      - alertname: HoldpointServiceDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, service: policy }
            exp_annotations: { summary: No policy is running and connected }

  - name: one failed look at a server is not an outage
    interval: 1m
    input_series:
      - { series: 'holdpoint_dependency_up{dependency="nats"}', values: 1x20 }
      - { series: 'holdpoint_dependency_up{dependency="postgres"}', values: 1 0 1 1 1 0x15 }
    alert_rule_test:
      - { alertname: HoldpointDependencyDown, eval_time: 2m }
      - alertname: HoldpointDependencyDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, dependency: postgres }
            exp_annotations: { summary: No gateway can reach postgres }

  - name: the usual lag of a second is quiet
    interval: 1m
    input_series:
      - { series: 'holdpoint_projection_lag_seconds{stream="main"}', values: 1x4 1+60x15 }
    alert_rule_test:
      - { alertname: HoldpointProjectionLag, eval_time: 4m }
      - alertname: HoldpointProjectionLag
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, stream: main }
            exp_annotations: { summary: The read model of the stream main is behind the log }

  - name: a burst of refusals is quiet, and lasting overload is not
    interval: 1m
    input_series:
      - { series: 'holdpoint_calls_total{operation="prepare",outcome="overloaded"}', values: 0 9x19 9+9x30 }
      - { series: 'holdpoint_calls_total{operation="prepare",outcome="ok"}', values: 0+99x50 }
    alert_rule_test:
      - { alertname: HoldpointOverloaded, eval_time: 15m }
      - alertname: HoldpointOverloaded
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: Calls are being refused for overload }

  - name: a refusal is not an internal error
    interval: 1m
    input_series:
      - { series: 'holdpoint_calls_total{operation="prepare",outcome="internal"}', values: 0x4 1x15 }
      - { series: 'holdpoint_calls_total{operation="execute",outcome="forbidden"}', values: 0+5x20 }
    alert_rule_test:
      - { alertname: HoldpointInternalErrors, eval_time: 4m }
      - alertname: HoldpointInternalErrors
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, operation: prepare }
            exp_annotations: { summary: Calls of prepare fail unexpectedly }

  - name: a deadline that has only just passed is quiet
    interval: 1m
    input_series:
      - { series: 'holdpoint_deadline_overdue_seconds{stream="main"}', values: 2x4 2+60x15 }
    alert_rule_test:
      - { alertname: HoldpointActionsStuck, eval_time: 4m }
      - alertname: HoldpointActionsStuck
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, stream: main }
            exp_annotations: { summary: Actions of the stream main are past their deadline and have not moved }

  - name: an agent has an hour to continue
    interval: 1m
    input_series:
      - { series: 'holdpoint_unclaimed_seconds{agent="bot"}', values: 0+60x90 }
      - { series: 'holdpoint_unclaimed_seconds{agent="other"}', values: 0x90 }
    alert_rule_test:
      - { alertname: HoldpointApprovedNotRun, eval_time: 55m }
      - alertname: HoldpointApprovedNotRun
        eval_time: 70m
        exp_alerts:
          - exp_labels: { severity: warning, agent: bot }
            exp_annotations: { summary: The agent bot has not continued an approved action for an hour }

  - name: a failed delivery alerts until its next try, an hour later
    interval: 1m
    input_series:
      - { series: 'holdpoint_delivery_failures_total{channel="email"}', values: 0x4 1x70 }
      - { series: 'holdpoint_delivery_failures_total{channel="slack"}', values: 0x75 }
    alert_rule_test:
      - { alertname: HoldpointDeliveriesFailing, eval_time: 4m }
      - alertname: HoldpointDeliveriesFailing
        eval_time: 66m
        exp_alerts:
          - exp_labels: { severity: warning, channel: email }
            exp_annotations: { summary: Deliveries by email have failed }

  - name: a short queue of deliveries is quiet
    interval: 1m
    input_series:
      - { series: 'holdpoint_job_overdue_seconds{channel="slack"}', values: 0+60x20 }
    alert_rule_test:
      - { alertname: HoldpointJobsOverdue, eval_time: 4m }
      - alertname: HoldpointJobsOverdue
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, channel: slack }
            exp_annotations: { summary: Work for slack is more than five minutes late }

  - name: old dead letters are quiet, and a new one is not
    interval: 1m
    input_series:
      - { series: 'holdpoint_dead_letters_total', values: 3x4 4x15 }
    alert_rule_test:
      - { alertname: HoldpointDeadLetters, eval_time: 4m }
      - alertname: HoldpointDeadLetters
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: Published events were refused }
