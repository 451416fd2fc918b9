rule_files: [../../../examples/alerts.yml]
tests:
  - name: all is well, with one of two workers down and a table paused
    interval: 1m
    input_series:
      - { series: 'up{job="stagemerge",instance="a"}', values: 1x30 }
      - { series: 'up{job="stagemerge",instance="b"}', values: 0x30 }
      - { series: 'stagemerge_part_up{instance="a",kind="source",name="kafka"}', values: 1x10 0x10 1x10 }
      - { series: 'stagemerge_part_up{instance="a",kind="source",name="database"}', values: 1x25 0x5 }
      - { series: 'stagemerge_table_state{instance="a",table="t",state="held"}', values: 0x30 }
      - { series: 'stagemerge_table_state{instance="a",table="t",state="behind"}', values: 0x30 }
      - { series: 'stagemerge_table_lag_seconds{instance="a",table="t"}', values: 5000x30 }
      - { series: 'stagemerge_table_drifted{instance="a",table="t"}', values: 0x25 1x5 }
      - { series: 'stagemerge_table_equal_timestamp_seconds{instance="a",table="t"}', values: 0x30 }
      - { series: 'stagemerge_table_equal_timestamp_seconds{instance="a",table="old"}', values: -700000x30 }
      - { series: 'stagemerge_table_state{instance="a",table="old",state="ended"}', values: 1x30 }
      - { series: 'stagemerge_ddl_open{instance="a"}', values: 0x30 }
      - { series: 'stagemerge_discarded_records{instance="a"}', values: 0x30 }
      - { series: 'stagemerge_missing_rows_total{instance="a",table="t"}', values: 4x30 }
      - { series: 'stagemerge_copy_state{instance="a",table="t",state="unreachable"}', values: 0x25 1x5 }
      - { series: 'stagemerge_copy_state{instance="a",table="u",state="waiting"}', values: 1x30 }
      - { series: 'stagemerge_copy_lag_seconds{instance="a",table="t"}', values: 0x25 0+60x5 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 30m, exp_samples: [] }

  - name: all is wrong
    interval: 1m
    input_series:
      - { series: 'up{job="stagemerge",instance="a"}', values: 0x30 }
      - { series: 'stagemerge_part_up{instance="a",kind="source",name="kafka"}', values: 0x30 }
      - { series: 'stagemerge_part_up{instance="a",kind="stage",name="stage"}', values: 0x30 }
      - { series: 'stagemerge_part_up{instance="b",kind="stage",name="stage"}', values: 1x30 }
      - { series: 'stagemerge_part_up{instance="a",kind="queue",name="redis"}', values: 0x30 }
      - { series: 'stagemerge_table_state{instance="a",table="t",state="held"}', values: 1x30 }
      - { series: 'stagemerge_table_state{instance="b",table="t",state="held"}', values: 1x30 }
      - { series: 'stagemerge_table_state{instance="a",table="u",state="behind"}', values: 1x30 }
      - { series: 'stagemerge_table_lag_seconds{instance="a",table="u"}', values: 0+60x30 }
      - { series: 'stagemerge_table_drifted{instance="a",table="t"}', values: 1x30 }
      - { series: 'stagemerge_table_equal_timestamp_seconds{instance="a",table="t"}', values: -700000x30 }
      - { series: 'stagemerge_ddl_open{instance="a"}', values: 1x30 }
      - { series: 'stagemerge_discarded_records{instance="a"}', values: 1x30 }
      - { series: 'stagemerge_missing_rows_total{instance="a",table="t"}', values: 0x20 1x10 }
      - { series: 'stagemerge_copy_state{instance="a",table="t",state="stopped"}', values: 1x30 }
      - { series: 'stagemerge_copy_lag_seconds{instance="a",table="t"}', values: 0+60x30 }
      - { series: 'stagemerge_capture_retained_wal_bytes{instance="a",slot="s"}', values: 0+1000000000x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="StagemergeDown"}', value: 1 }
          - { labels: '{alertname="StagemergePartDown"}', value: 2 }
          - { labels: '{alertname="StagemergeDegraded"}', value: 1 }
          - { labels: '{alertname="StagemergeTableHeld"}', value: 1 }
          - { labels: '{alertname="StagemergeTableDrifted"}', value: 1 }
          - { labels: '{alertname="StagemergeTableNotCompared"}', value: 1 }
          - { labels: '{alertname="StagemergeTableBehind"}', value: 1 }
          - { labels: '{alertname="StagemergeCopyFailing"}', value: 1 }
          - { labels: '{alertname="StagemergeCopyBehind"}', value: 1 }
          - { labels: '{alertname="StagemergeSlotKeepsWal"}', value: 1 }
          - { labels: '{alertname="StagemergeDdlNotApplied"}', value: 1 }
          - { labels: '{alertname="StagemergeRecordsDiscarded"}', value: 1 }
          - { labels: '{alertname="StagemergeMissingRows"}', value: 1 }
