# Cases for `promtool test rules`. Time starts at 0 and there is one sample a minute.
# Each check lists every alert that fires, so it also shows that all others are silent.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy slow update, with another in line behind it
    interval: 1m
    input_series:
      - &leader
        series: 'tidegate_controller_leading{instance="a"}'
        values: 1x120
      # Three units each take 3 minutes to be placed and 25 to load.
      - series: 'tidegate_workload_state{kind="PodCliqueSet",namespace="ml",name="llm",state="Updating",reason="Updating"}'
        values: 1x83 stale
      - series: 'tidegate_workload_serving{kind="PodCliqueSet",namespace="ml",name="llm"}'
        values: 1x90
      - series: 'tidegate_units_floor{kind="PodCliqueSet",namespace="ml",name="llm",component="main"}'
        values: 3x90
      - series: 'tidegate_update_clock_start_timestamp_seconds{kind="PodCliqueSet",namespace="ml",name="llm",component="main",clock="schedule",action="Abort"}'
        values: 0x2 stale _x24 1680x2 stale _x24 3360x2 stale
      - series: 'tidegate_update_deadline_timestamp_seconds{kind="PodCliqueSet",namespace="ml",name="llm",component="main",clock="schedule",action="Abort"}'
        values: 600x2 stale _x24 2280x2 stale _x24 3960x2 stale
      - series: 'tidegate_update_clock_start_timestamp_seconds{kind="PodCliqueSet",namespace="ml",name="llm",component="main",clock="ready",action="Abort"}'
        values: _x3 180x24 stale _x2 1860x24 stale _x2 3540x24 stale
      - series: 'tidegate_update_deadline_timestamp_seconds{kind="PodCliqueSet",namespace="ml",name="llm",component="main",clock="ready",action="Abort"}'
        values: _x3 1980x24 stale _x2 3660x24 stale _x2 5340x24 stale
      - series: 'tidegate_update_stuck{namespace="ml",name="llm",component="main",reason="NotReady"}'
        values: 1x83 stale
      - series: 'tidegate_update_aborts_total{namespace="ml",name="llm",reason="NotReady"}'
        values: 0x83 stale
      # The one in line has no running clock.
      - series: 'tidegate_workload_state{kind="PodCliqueSet",namespace="ml",name="queued",state="Updating",reason="Updating"}'
        values: 1x90
      - series: 'tidegate_update_stuck{namespace="ml",name="queued",component="main",reason="Unschedulable"}'
        values: 1x90
      - series: 'tidegate_gangs_waiting{kind="PodCliqueSet",namespace="ml",name="queued",reason="InLine"}'
        values: 1x90
      # One request in a hundred fails.
      - series: 'tidegate_router_requests_total{namespace="ml",name="llm",revision="llm-1",code="200"}'
        values: 0+990x90
      - series: 'tidegate_router_requests_total{namespace="ml",name="llm",revision="llm-1",code="500"}'
        values: 0+10x90
      - series: 'tidegate_informer_last_contact_timestamp_seconds{job="tidegate-controller",resource="nodes"}'
        values: 0 0+60x90
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[2h])
        eval_time: 90m
        exp_samples: []

  - name: a surge with no room, which is then aborted and later fixed
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_update_clock_start_timestamp_seconds{kind="PodCliqueSet",namespace="ml",name="llm",component="main",clock="schedule",action="Abort"}'
        values: 0x9 stale
      - series: 'tidegate_update_deadline_timestamp_seconds{kind="PodCliqueSet",namespace="ml",name="llm",component="main",clock="schedule",action="Abort"}'
        values: 600x9 stale
      - series: 'tidegate_update_aborted{kind="PodCliqueSet",namespace="ml",name="llm",reason="Unschedulable"}'
        values: _x10 1x29 stale
      - series: 'tidegate_update_aborts_total{namespace="ml",name="llm",reason="Unschedulable"}'
        values: 0x9 1x50
    promql_expr_test:
      - expr: &firing count by (alertname, name, severity) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="TidegateUpdateStuckUnscheduled",name="llm",severity="warning"}', value: 1}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="TidegateUpdateAborted",name="llm",severity="warning"}', value: 1}
      - expr: *firing
        eval_time: 39m
        exp_samples:
          - {labels: '{alertname="TidegateUpdateAborted",name="llm",severity="warning"}', value: 1}
      - {expr: *firing , eval_time: 41m, exp_samples: []}

  - name: an abort under an earlier leader, whose counter is gone
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_update_aborted{kind="PodCliqueSet",namespace="ml",name="llm",reason="NotReady"}'
        values: 1x10
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="TidegateUpdateAborted",name="llm",severity="warning"}', value: 1}

  - name: an abort that was reverted between two scrapes
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_update_aborts_total{namespace="ml",name="llm",reason="NotReady"}'
        values: 0x4 1x20
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="TidegateUpdateAborted",name="llm",severity="warning"}', value: 1}
      - {expr: *firing , eval_time: 12m, exp_samples: []}

  - name: an abort that someone asked for
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_update_aborted{kind="PodCliqueSet",namespace="ml",name="llm",reason="AbortRequested"}'
        values: 1x30
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[2h])
        eval_time: 30m
        exp_samples: []

  - name: a crash loop on probation
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_probation_end_timestamp_seconds{kind="KFService",namespace="ml",name="llm"}'
        values: 600x4 stale
      - series: 'tidegate_update_aborted{kind="KFService",namespace="ml",name="llm",reason="CrashLooping"}'
        values: _x5 1x10
    promql_expr_test:
      - {expr: *firing , eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="TidegateUpdateAborted",name="llm",severity="warning"}', value: 1}

  - name: an update behind a paused one, which is then resumed
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_update_queued{kind="KFService",namespace="ml",name="llm",behind="other/first"}'
        values: 1x30
      - series: 'tidegate_update_clock_start_timestamp_seconds{kind="KFService",namespace="ml",name="llm",component="default",clock="schedule",action="Wait"}'
        values: 0x19 stale
      - series: 'tidegate_update_deadline_timestamp_seconds{kind="KFService",namespace="ml",name="llm",component="default",clock="schedule",action="Wait"}'
        values: 600x19 stale
      - series: 'tidegate_workload_state{kind="KFService",namespace="ml",name="llm",state="Overdue",reason="Unschedulable"}'
        values: _x10 1x9 stale
    promql_expr_test:
      - {expr: *firing , eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="TidegateUpdateBlocked",name="llm",severity="warning"}', value: 1}
      - {expr: *firing , eval_time: 21m, exp_samples: []}

  - name: a write that is refused for long, of either kind
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_write_refused_timestamp_seconds{kind="PodCliqueSet",namespace="ml",name="llm",code="PodCreateFailed"}'
        values: 0x9 stale
      - series: 'tidegate_write_refused_timestamp_seconds{kind="KFService",namespace="ml",name="llm",code="ServiceCreateFailed"}'
        values: 0x9 stale
    promql_expr_test:
      - {expr: *firing , eval_time: 5m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="TidegateWriteRefused",name="llm",severity="warning"}', value: 2}
      - {expr: *firing , eval_time: 11m, exp_samples: []}

  - name: a unit that runs and never gets ready
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_update_clock_start_timestamp_seconds{kind="PodCliqueSet",namespace="ml",name="llm",component="main",clock="ready",action="Abort"}'
        values: 0x30
      - series: 'tidegate_update_deadline_timestamp_seconds{kind="PodCliqueSet",namespace="ml",name="llm",component="main",clock="ready",action="Abort"}'
        values: 1800x30
    promql_expr_test:
      - {expr: *firing , eval_time: 27m, exp_samples: []}
      - expr: *firing
        eval_time: 28m
        exp_samples:
          - {labels: '{alertname="TidegateUpdateStuckUnready",name="llm",severity="warning"}', value: 1}

  - name: a unit that crashes
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_update_clock_start_timestamp_seconds{kind="PodCliqueSet",namespace="ml",name="llm",component="main",clock="ready",action="Abort"}'
        values: 0x30
      - series: 'tidegate_update_deadline_timestamp_seconds{kind="PodCliqueSet",namespace="ml",name="llm",component="main",clock="ready",action="Abort"}'
        values: 1800x30
      - series: 'tidegate_update_pods_failing{kind="PodCliqueSet",namespace="ml",name="llm"}'
        values: _ 1x29
    promql_expr_test:
      - {expr: *firing , eval_time: 3m, exp_samples: []}
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="TidegateUpdateStuckUnready",name="llm",severity="warning"}', value: 1}

  - name: a rollback that runs out of time
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_update_clock_start_timestamp_seconds{kind="PodCliqueSet",namespace="ml",name="llm",component="main",clock="schedule",action="Wait"}'
        values: 0x30
      - series: 'tidegate_update_deadline_timestamp_seconds{kind="PodCliqueSet",namespace="ml",name="llm",component="main",clock="schedule",action="Wait"}'
        values: 600x30
      - series: 'tidegate_workload_state{kind="PodCliqueSet",namespace="ml",name="llm",state="RollbackStuck",reason="RollbackStuck"}'
        values: _x10 1x20
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="TidegateRollbackStuck",name="llm",severity="critical"}', value: 1}

  - name: a lost unit that doesn't return
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_component_below_floor{kind="PodCliqueSet",namespace="ml",name="llm",component="main"}'
        values: _x5 1x55
      - series: 'tidegate_workload_serving{kind="PodCliqueSet",namespace="ml",name="llm"}'
        values: 1x60
      - series: 'tidegate_units_floor{kind="PodCliqueSet",namespace="ml",name="llm",component="main"}'
        values: 3x60
    promql_expr_test:
      - {expr: *firing , eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TidegateBelowFloor",name="llm",severity="warning"}', value: 1}

  - name: a scale-out gets time to load
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_component_below_floor{kind="PodCliqueSet",namespace="ml",name="llm",component="main"}'
        values: _x5 1x55
      - series: 'tidegate_workload_serving{kind="PodCliqueSet",namespace="ml",name="llm"}'
        values: 1x60
      - series: 'tidegate_units_floor{kind="PodCliqueSet",namespace="ml",name="llm",component="main"}'
        values: 3x4 6x55
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[2h])
        eval_time: 40m
        exp_samples: []
      - expr: *firing
        eval_time: 46m
        exp_samples:
          - {labels: '{alertname="TidegateBelowFloor",name="llm",severity="warning"}', value: 1}

  - name: a first revision that serves while the rest of it loads
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_component_below_floor{kind="PodCliqueSet",namespace="ml",name="llm",component="main"}'
        values: _x5 1x55
      - series: 'tidegate_workload_serving{kind="PodCliqueSet",namespace="ml",name="llm"}'
        values: 1x60
      - series: 'tidegate_units_floor{kind="PodCliqueSet",namespace="ml",name="llm",component="main"}'
        values: 3x60
      - series: 'tidegate_workload_state{kind="PodCliqueSet",namespace="ml",name="llm",state="Creating",reason="Creating"}'
        values: 1x60
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[2h])
        eval_time: 60m
        exp_samples: []

  - name: no replica is available
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_component_below_floor{kind="PodCliqueSet",namespace="ml",name="llm",component="main"}'
        values: _x5 1x55
      - series: 'tidegate_workload_serving{kind="PodCliqueSet",namespace="ml",name="llm"}'
        values: 1x4 0x30
      - series: 'tidegate_units_floor{kind="PodCliqueSet",namespace="ml",name="llm",component="main"}'
        values: 3x60
    promql_expr_test:
      - {expr: *firing , eval_time: 6m, exp_samples: []}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="TidegateNotServing",name="llm",severity="critical"}', value: 1}

  - name: a gang that is held, and a pod that is pending
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_gangs_waiting{kind="PodCliqueSet",namespace="ml",name="llm",reason="Unschedulable"}'
        values: 2x20
      - series: 'tidegate_workload_state{kind="PodCliqueSet",namespace="ml",name="lone",state="Degraded",reason="Unschedulable"}'
        values: 1x20
    promql_expr_test:
      - {expr: *firing , eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TidegateGangWaiting",name="llm",severity="warning"}', value: 1}
          - {labels: '{alertname="TidegateGangWaiting",name="lone",severity="warning"}', value: 1}

  - name: a small canary fails while the default is well
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_router_requests_total{namespace="ml",name="llm",revision="llm-1",code="200"}'
        values: 0+990x20
      - series: 'tidegate_router_requests_total{namespace="ml",name="llm",revision="llm-2",code="200"}'
        values: 0+5x20
      - series: 'tidegate_router_requests_total{namespace="ml",name="llm",revision="llm-2",code="502"}'
        values: 0+5x20
    promql_expr_test:
      - {expr: *firing , eval_time: 5m, exp_samples: []}
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="TidegateRequestsFailing",name="llm",severity="critical"}', value: 1}

  - name: two streams in a hundred break, a name is claimed twice, and a pod stays cold
    interval: 1m
    input_series:
      - series: 'tidegate_controller_leading{instance="a"}'
        values: 1x40
      - series: 'tidegate_router_streams_total{namespace="ml",name="llm",revision="llm-1",outcome="Whole"}'
        values: 0+98x40
      - series: 'tidegate_router_streams_total{namespace="ml",name="llm",revision="llm-1",outcome="Broken"}'
        values: 0+2x20 40x19
      - series: 'tidegate_router_streams_total{namespace="ml",name="chat",revision="chat-1",outcome="Abandoned"}'
        values: 0+50x40
      - series: 'tidegate_router_taken_models{namespace="ml",name="llm"}'
        values: 0x40
      - series: 'tidegate_router_taken_models{namespace="ml",name="chat"}'
        values: 1x20 0x19
      - series: 'tidegate_router_cold_pods{namespace="ml",name="chat",revision="chat-1"}'
        values: 1x40
    promql_expr_test:
      - {expr: *firing , eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="TidegateStreamsBreaking",name="llm",severity="warning"}', value: 1}
          - {labels: '{alertname="TidegateModelNameTaken",name="chat",severity="warning"}', value: 1}
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="TidegateWarmupStuck",name="chat",severity="warning"}', value: 1}

  - name: a hand-over is quiet, and a standby that never leads is not
    interval: 1m
    input_series:
      - series: 'tidegate_controller_leading{instance="a"}'
        values: 1x4 stale
      - series: 'tidegate_controller_leading{instance="b"}'
        values: 0x5 1x4 0x10
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[2h])
        eval_time: 12m
        exp_samples: []
      - expr: *firing
        eval_time: 13m
        exp_samples:
          - {labels: '{alertname="TidegateNoLeader",severity="critical"}', value: 1}

  - name: a drain that moves for a while, is blocked, and then ends
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_drain_start_timestamp_seconds{kind="KFService",namespace="ml",name="llm",component="default"}'
        values: 0x19 stale
      - series: 'tidegate_drain_blocked{kind="KFService",namespace="ml",name="llm",component="default"}'
        values: _x10 1x9 stale
    promql_expr_test:
      - {expr: *firing , eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="TidegateDrainBlocked",name="llm",severity="warning"}', value: 1}
      - {expr: *firing , eval_time: 21m, exp_samples: []}

  - name: two restarts, and then a loop that is up between its restarts
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_group_restarts{kind="PodCliqueSet",namespace="ml",name="llm"}'
        values: 1x4 2x4 3x4 4x30
      - series: 'tidegate_restart_loops{kind="PodCliqueSet",namespace="ml",name="llm"}'
        values: _x10 1x1 stale _x2 1x1 stale
    promql_expr_test:
      - {expr: *firing , eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 14m
        exp_samples:
          - {labels: '{alertname="TidegateRestartLoop",name="llm",severity="warning"}', value: 1}
      - {expr: *firing , eval_time: 27m, exp_samples: []}

  - name: a worse canary that keeps its traffic, one that was aborted, and a step with no verdict
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_analysis_verdict{kind="KFService",namespace="ml",name="llm",revision="llm-2",verdict="Failed"}'
        values: 1x10
      - series: 'tidegate_traffic_routed_ratio{kind="KFService",namespace="ml",name="llm",revision="llm-2"}'
        values: 0.2x4 0x5
      - series: 'tidegate_analysis_verdict{kind="KFService",namespace="ml",name="judged",revision="judged-2",verdict="Failed"}'
        values: 1x10
      - series: 'tidegate_traffic_routed_ratio{kind="KFService",namespace="ml",name="judged",revision="judged-2"}'
        values: 0x10
      - series: 'tidegate_workload_state{kind="KFService",namespace="ml",name="quiet",state="Overdue",reason="AnalysisInconclusive"}'
        values: _x6 1x4
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="TidegateRevisionWorse",name="llm",severity="warning"}', value: 1}
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="TidegateAnalysisInconclusive",name="quiet",severity="warning"}', value: 1}

  - name: no controller is scraped
    interval: 1m
    input_series:
      - series: 'up{job="tidegate-controller"}'
        values: 0x5
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="TidegateNoLeader",severity="critical"}', value: 1}

  - name: an informer that hears nothing
    interval: 1m
    input_series:
      - *leader
      - series: 'tidegate_informer_last_contact_timestamp_seconds{job="tidegate-router",resource="pods"}'
        values: 0+60x5 300x15
    promql_expr_test:
      - {expr: *firing , eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="TidegateInformerStale",severity="critical"}', value: 1}
