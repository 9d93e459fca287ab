# Prometheus alert rules for one gate. Each alert has an entry of its name in docs/runbook.md.
# Every gateway reports the whole gate's state, so those series are taken with `max` or `min`, and never added up.
groups:
  - name: holdpoint-integrity
    rules:
      - alert: HoldpointVerificationFailed
        expr: min by (stream) (holdpoint_verification_ok) == 0
        labels: { severity: critical }
        annotations: { summary: 'The log of the stream {{ $labels.stream }} does not verify' }

      - alert: HoldpointAnchorsFailing
        expr: sum by (target) (increase(holdpoint_anchor_failures_total[10m])) > 0
        for: 20m
        labels: { severity: warning }
        annotations: { summary: 'Anchors cannot be written to the {{ $labels.target }}' }

      - alert: HoldpointExecutionUnknown
        expr: max(holdpoint_actions{status="unknown"}) > 0
        for: 1m
        labels: { severity: warning }
        annotations: { summary: 'Nobody knows how {{ $value }} execution(s) ended' }

  - name: holdpoint-availability
    rules:
      - alert: HoldpointNoLeader
        expr: max by (stream) (holdpoint_log_commits) unless on (stream) holdpoint_ledger_leading == 1
        for: 1m
        labels: { severity: critical }
        annotations: { summary: 'No ledger leads the stream {{ $labels.stream }}' }

      - alert: HoldpointLeaderFlapping
        expr: sum by (stream) (increase(holdpoint_ledger_terms_total[10m])) > 10
        labels: { severity: warning }
        annotations: { summary: 'The ledger of the stream {{ $labels.stream }} keeps starting again' }

      - alert: HoldpointServiceDown
        expr: >-
          (label_replace(vector(1), "service", "gateway", "", "")
          or label_replace(vector(1), "service", "policy", "", "")
          or label_replace(vector(1), "service", "approval-broker", "", "")
          or label_replace(vector(1), "service", "capability-executor", "", "")
          or label_replace(vector(1), "service", "action-ledger", "", ""))
          unless on (service) holdpoint_service_connected == 1
        for: 1m
        labels: { severity: critical }
        annotations: { summary: 'No {{ $labels.service }} is running and connected' }

      - alert: HoldpointDependencyDown
        expr: max by (dependency) (holdpoint_dependency_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: 'No gateway can reach {{ $labels.dependency }}' }

      - alert: HoldpointProjectionLag
        expr: max by (stream) (holdpoint_projection_lag_seconds) > 30
        for: 2m
        labels: { severity: warning }
        annotations: { summary: 'The read model of the stream {{ $labels.stream }} is behind the log' }

      - alert: HoldpointOverloaded
        expr: sum(rate(holdpoint_calls_total{outcome="overloaded"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: 'Calls are being refused for overload' }

      - alert: HoldpointInternalErrors
        expr: sum by (operation) (increase(holdpoint_calls_total{outcome="internal"}[10m])) > 0
        labels: { severity: warning }
        annotations: { summary: 'Calls of {{ $labels.operation }} fail unexpectedly' }

  - name: holdpoint-progress
    rules:
      - alert: HoldpointActionsStuck
        expr: max by (stream) (holdpoint_deadline_overdue_seconds) > 60
        for: 2m
        labels: { severity: critical }
        annotations:
          { summary: 'Actions of the stream {{ $labels.stream }} are past their deadline and have not moved' }

      - alert: HoldpointApprovedNotRun
        expr: max by (agent) (holdpoint_unclaimed_seconds) > 3600
        for: 2m
        labels: { severity: warning }
        annotations: { summary: 'The agent {{ $labels.agent }} has not continued an approved action for an hour' }

      - alert: HoldpointDeliveriesFailing
        # The window is longer than the longest pause between two tries, so the alert lasts as long as the fault.
        expr: sum by (channel) (increase(holdpoint_delivery_failures_total[70m])) > 0
        labels: { severity: warning }
        annotations: { summary: 'Deliveries by {{ $labels.channel }} have failed' }

      - alert: HoldpointJobsOverdue
        expr: max by (channel) (holdpoint_job_overdue_seconds) > 300
        for: 2m
        labels: { severity: warning }
        annotations: { summary: 'Work for {{ $labels.channel }} is more than five minutes late' }

      - alert: HoldpointDeadLetters
        expr: max(increase(holdpoint_dead_letters_total[15m])) > 0
        labels: { severity: warning }
        annotations: { summary: 'Published events were refused' }
