# Prometheus alert rules for workers that are scraped under the job name `stagemerge`.
# Every worker reports the same gauges of its stage, hence `max without (instance)`.
groups:
  - name: stagemerge
    rules:
      - alert: StagemergeDown
        expr: absent(up{job="stagemerge"} == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No worker answers, so nothing is staged or merged.

      - alert: StagemergePartDown
        expr: min without (instance) (stagemerge_part_up{kind=~"stage|source|slot|engine", name!="database"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} is down. The status page gives the cause and the fix."

      # Changes get through without these.
      - alert: StagemergeDegraded
        expr: min without (instance) (stagemerge_part_up{kind=~"worker|queue|load"} or stagemerge_part_up{name="database"}) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} is down. The status page gives the cause and the fix."

      - alert: StagemergeTableHeld
        expr: max without (instance) (stagemerge_table_state{state="held"}) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.table }} is held. stagemerge status gives the cause and the fix."

      - alert: StagemergeTableUntrusted
        expr: max without (instance) (stagemerge_table_state{state="untrusted"}) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.table }} may differ from its source. stagemerge status gives the cause and the fix."

      - alert: StagemergeTableDrifted
        expr: max without (instance) (stagemerge_table_drifted) == 1
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.table }} differs from its source. stagemerge status gives example keys and the fix."

      # For workers with source.database. Give it longer than a comparison of your largest table takes.
      - alert: StagemergeTableNotCompared
        expr: >
          time() - max without (instance) (stagemerge_table_equal_timestamp_seconds) > 7 * 86400
          unless ignoring (state) max without (instance) (stagemerge_table_state{state="ended"}) == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.table }} was last found equal to its source {{ $value | humanizeDuration }} ago."

      - alert: StagemergeTableBehind
        expr: >
          max without (instance) (stagemerge_table_lag_seconds) > 900
          and ignoring (state) max without (instance) (stagemerge_table_state{state="behind"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.table }} has had a batch waiting for {{ $value | humanizeDuration }}."

      - alert: StagemergeCopyFailing
        expr: max without (instance, state) (stagemerge_copy_state{state=~"stopped|unreachable|drifted"}) == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.target }} in {{ $labels.database }} does not follow {{ $labels.table }}. stagemerge status gives the cause and the fix."

      - alert: StagemergeCopyBehind
        expr: max without (instance) (stagemerge_copy_lag_seconds) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.target }} in {{ $labels.database }} is {{ $value | humanizeDuration }} behind {{ $labels.table }}."

      - alert: StagemergeSlotKeepsWal
        expr: max without (instance) (stagemerge_capture_retained_wal_bytes) > 10e9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The source keeps {{ $value | humanize }}B of WAL for the slot {{ $labels.slot }}."

      - alert: StagemergeRecordsDiscarded
        expr: max without (instance) (stagemerge_discarded_records) > 0
        labels: { severity: warning }
        annotations:
          summary: Records were set aside. stagemerge discards lists them.

      - alert: StagemergeDdlNotApplied
        expr: max without (instance) (stagemerge_ddl_open) > 0
        labels: { severity: warning }
        annotations:
          summary: The source has run DDL that needs a person. stagemerge ddl --open lists it.

      - alert: StagemergeMissingRows
        expr: sum without (instance) (increase(stagemerge_missing_rows_total[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Updates found no row in {{ $labels.table }}. It may lack its initial load."
