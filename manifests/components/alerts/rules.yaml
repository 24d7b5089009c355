# Each alert has a section of the same name in docs/runbook.md. Every expression drops the
# scraped pod's labels, so a new leader or router raises no second copy of an alert.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: tidegate
  namespace: tidegate-system
  labels:
    app.kubernetes.io/part-of: tidegate
spec:
  groups:
    # The two stuck alerts read the supervisor's clocks in place of a `for`. So they follow each
    # workload's own timeouts, and are silent while an update is paused or queued behind another.
    - name: tidegate-updates
      rules:
        - alert: TidegateUpdateStuckUnscheduled
          expr: |
            max by (kind, namespace, name, component, action) (
              (time() - tidegate_update_clock_start_timestamp_seconds{clock="schedule"})
              / (tidegate_update_deadline_timestamp_seconds - tidegate_update_clock_start_timestamp_seconds)
            ) > 0.5
            unless on (kind, namespace, name) tidegate_workload_state{state="RollbackStuck"}
            unless on (kind, namespace, name) tidegate_update_queued
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.name }} can't place a new unit of {{ $labels.component }}"
            description: >-
              Over half of scheduleTimeout has passed. At the deadline: {{ $labels.action }}.
              `tidegate status {{ $labels.name }} -n {{ $labels.namespace }}` names the shortfall.
            runbook: docs/runbook.md#tidegateupdatestuckunscheduled

        - alert: TidegateUpdateStuckUnready
          expr: |
            max by (kind, namespace, name, component, action) (
              (time() - tidegate_update_clock_start_timestamp_seconds{clock="ready"})
              / (tidegate_update_deadline_timestamp_seconds - tidegate_update_clock_start_timestamp_seconds)
              > 0.9
              or
              time() - tidegate_update_clock_start_timestamp_seconds{clock="ready"} > 180
              and on (kind, namespace, name) tidegate_update_pods_failing
            )
            unless on (kind, namespace, name) tidegate_workload_state{state="RollbackStuck"}
          labels:
            severity: warning
          annotations:
            summary: "A new unit of {{ $labels.component }} in {{ $labels.namespace }}/{{ $labels.name }} is not getting ready"
            description: >-
              A new pod has crashed or can't start, or readyTimeout is nearly over. At the deadline: {{ $labels.action }}.
              `tidegate status {{ $labels.name }} -n {{ $labels.namespace }}` names the pod.
            runbook: docs/runbook.md#tidegateupdatestuckunready

        # A queued update is Overdue only if the one ahead is paused or stalled.
        - alert: TidegateUpdateBlocked
          expr: |
            max by (kind, namespace, name, behind) (tidegate_update_queued)
            and on (kind, namespace, name) tidegate_workload_state{state="Overdue"}
          labels:
            severity: warning
          annotations:
            summary: "The update of {{ $labels.namespace }}/{{ $labels.name }} is stalled behind {{ $labels.behind }}"
            description: >-
              The update of {{ $labels.behind }} is paused or stalled, and holds the room that this one needs.
              Resume or abort that update, or add nodes.
            runbook: docs/runbook.md#tidegateupdateblocked

        # The gauge outlives a restart. The counter catches an abort that ended between two scrapes.
        - alert: TidegateUpdateAborted
          expr: |
            max by (namespace, name, reason) (
              tidegate_update_aborted{reason!="AbortRequested"}
              or increase(tidegate_update_aborts_total{reason!="AbortRequested"}[5m]) > 0
            )
          labels:
            severity: warning
          annotations:
            summary: "The update of {{ $labels.namespace }}/{{ $labels.name }} was aborted: {{ $labels.reason }}"
            description: >-
              Tidegate returns to the stable revision in place of the spec's.
              `tidegate status {{ $labels.name }} -n {{ $labels.namespace }}` gives the cause.
            runbook: docs/runbook.md#tidegateupdateaborted

        - alert: TidegateRollbackStuck
          expr: max by (kind, namespace, name) (tidegate_workload_state{state="RollbackStuck"})
          labels:
            severity: critical
          annotations:
            summary: "The rollback of {{ $labels.namespace }}/{{ $labels.name }} is stuck"
            description: >-
              Neither the new revision nor the old one comes up, and Tidegate now only waits.
              `tidegate status {{ $labels.name }} -n {{ $labels.namespace }}` gives the cause.
            runbook: docs/runbook.md#tidegaterollbackstuck

        - alert: TidegateRevisionWorse
          expr: |
            max by (kind, namespace, name, revision) (tidegate_analysis_verdict{verdict="Failed"})
            and on (namespace, name, revision) tidegate_traffic_routed_ratio > 0
            unless on (kind, namespace, name) tidegate_update_aborted
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.revision }} of {{ $labels.namespace }}/{{ $labels.name }} answers worse than the default"
            description: >-
              It keeps its traffic, as the service has no analysis.
              `tidegate status {{ $labels.name }} -n {{ $labels.namespace }}` has the figures.
            runbook: docs/runbook.md#tidegaterevisionworse

        - alert: TidegateAnalysisInconclusive
          expr: max by (kind, namespace, name) (tidegate_workload_state{state="Overdue", reason="AnalysisInconclusive"})
          labels:
            severity: warning
          annotations:
            summary: "A step of {{ $labels.namespace }}/{{ $labels.name }} has had no verdict in time"
            description: >-
              `tidegate status {{ $labels.name }} -n {{ $labels.namespace }}` says which evidence is missing.
            runbook: docs/runbook.md#tidegateanalysisinconclusive

        - alert: TidegateWriteRefused
          expr: max by (kind, namespace, name, code) (time() - tidegate_write_refused_timestamp_seconds) > 300
          labels:
            severity: warning
          annotations:
            summary: "The API server refuses a write for {{ $labels.namespace }}/{{ $labels.name }}: {{ $labels.code }}"
            description: >-
              It has been refused for over 5 minutes, and whatever depends on it waits.
              `tidegate status {{ $labels.name }} -n {{ $labels.namespace }}` quotes the answer.
            runbook: docs/runbook.md#tidegatewriterefused

    - name: tidegate-serving
      rules:
        # Scaling out raises the floor before the new units can be ready, so they get 30 minutes.
        - alert: TidegateBelowFloor
          expr: |
            max by (kind, namespace, name, component) (tidegate_component_below_floor)
            and on (kind, namespace, name) tidegate_workload_serving == 1
            unless on (kind, namespace, name) tidegate_workload_state{state="Creating"}
            unless
              max by (kind, namespace, name, component) (tidegate_units_floor)
              > min by (kind, namespace, name, component) (min_over_time(tidegate_units_floor[30m]))
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.component }} of {{ $labels.namespace }}/{{ $labels.name }} has fewer ready units than its floor"
            description: >-
              It still serves, with less capacity than an update would leave it.
              `tidegate status {{ $labels.name }} -n {{ $labels.namespace }}` names the missing unit.
            runbook: docs/runbook.md#tidegatebelowfloor

        - alert: TidegateNotServing
          expr: max by (kind, namespace, name) (tidegate_workload_serving) == 0
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.name }} is not serving"
            description: >-
              It has served before, and now no replica is available.
              `tidegate status {{ $labels.name }} -n {{ $labels.namespace }}` gives the cause.
            runbook: docs/runbook.md#tidegatenotserving

        # The second half covers what Tidegate doesn't hold itself: lone pods, and other schedulers.
        - alert: TidegateGangWaiting
          expr: |
            max by (kind, namespace, name) (
              tidegate_gangs_waiting{reason!="InLine"}
              or tidegate_workload_state{
                state=~"Creating|Degraded", reason=~"Unschedulable|GangIncomplete|BaseGangNotPlaced"
              }
            )
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "A gang of {{ $labels.namespace }}/{{ $labels.name }} has waited 15 minutes for room"
            description: >-
              `tidegate status {{ $labels.name }} -n {{ $labels.namespace }}` names the shortfall.
            runbook: docs/runbook.md#tidegategangwaiting

        - alert: TidegateDrainBlocked
          expr: max by (kind, namespace, name, component) (tidegate_drain_blocked)
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.name }} holds up a node's drain"
            description: >-
              It still serves, but its successor was not placed or ready in time.
              `tidegate status {{ $labels.name }} -n {{ $labels.namespace }}` names the node and the cause.
            runbook: docs/runbook.md#tidegatedrainblocked

        # A replica may be ready for a while between two restarts.
        - alert: TidegateRestartLoop
          expr: max by (kind, namespace, name) (max_over_time(tidegate_restart_loops[10m]))
          labels:
            severity: warning
          annotations:
            summary: "A replica of {{ $labels.namespace }}/{{ $labels.name }} keeps being restarted"
            description: >-
              `tidegate status {{ $labels.name }} -n {{ $labels.namespace }}` names the pod that failed first,
              its node and its exit code.
            runbook: docs/runbook.md#tidegaterestartloop

        - alert: TidegateRequestsFailing
          expr: |
            sum by (namespace, name, revision) (rate(tidegate_router_requests_total{code=~"5.."}[5m]))
            / sum by (namespace, name, revision) (rate(tidegate_router_requests_total[5m]))
            > 0.05
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.namespace }}/{{ $labels.name }} fail"
            description: >-
              Revision "{{ $labels.revision }}" answers with 5xx, or the router does so for it.
            runbook: docs/runbook.md#tidegaterequestsfailing

        - alert: TidegateStreamsBreaking
          expr: |
            sum by (namespace, name, revision) (rate(tidegate_router_streams_total{outcome="Broken"}[5m]))
            / sum by (namespace, name, revision) (rate(tidegate_router_streams_total[5m]))
            > 0.01
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "{{ $value | humanizePercentage }} of token streams from {{ $labels.namespace }}/{{ $labels.name }} break off"
            description: >-
              Revision "{{ $labels.revision }}" begins them with a 200, so no gateway counts them as errors.
            runbook: docs/runbook.md#tidegatestreamsbreaking

        - alert: TidegateWarmupStuck
          expr: min by (namespace, name, revision) (tidegate_router_cold_pods) > 0
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: "Pods of {{ $labels.namespace }}/{{ $labels.name }} are ready and have not answered their warm-up"
            description: >-
              They get no requests. `tidegate status {{ $labels.name }} -n {{ $labels.namespace }}` names the pod and its reply.
            runbook: docs/runbook.md#tidegatewarmupstuck

        - alert: TidegateModelNameTaken
          expr: max by (namespace, name) (tidegate_router_taken_models) > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.name }} claims a model name that another service has"
            description: >-
              `tidegate status {{ $labels.name }} -n {{ $labels.namespace }}` names both.
            runbook: docs/runbook.md#tidegatemodelnametaken

    - name: tidegate-operator
      rules:
        - alert: TidegateNoLeader
          expr: absent(tidegate_controller_leading == 1)
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: No Tidegate controller is reconciling
            description: >-
              Running pods go on serving, but nothing is repaired, scaled, woken or updated,
              and the alerts about workloads can't fire.
            runbook: docs/runbook.md#tidegatenoleader

        # A healthy watch is renewed every minute, however quiet the cluster.
        - alert: TidegateInformerStale
          expr: max by (job) (time() - tidegate_informer_last_contact_timestamp_seconds) > 180
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.job }} has lost touch with the API server"
            description: One of its caches has heard nothing for over three minutes.
            runbook: docs/runbook.md#tidegateinformerstale
