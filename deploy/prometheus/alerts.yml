# Alerts for raysched. They expect one cluster's replicas in each Prometheus job, and
# job names that begin with "raysched".
groups:
  - name: raysched-replicas
    rules:
      - alert: RayschedNoLeader
        expr: max by (job) (up{job=~"raysched.*"}) unless max by (job) (raysched_ready) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no leader."
          description: Running work goes on, but nothing new is placed. `raysched members` shows which replicas are missing.
      - alert: RayschedReplicaDown
        expr: up{job=~"raysched.*"} == 0 or raysched_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down, or cannot reach a leader."
          description: The cluster can lose one replica fewer until it is back.
      - alert: RayschedReplicaUnreachable
        expr: raysched_replicas{role="unreachable"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The leader of {{ $labels.job }} cannot reach {{ $value }} of its replicas."
          description: "`raysched members` names them, and gives the cause."
      - alert: RayschedDiskStuck
        expr: raysched_disk_stuck == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its data directory."
          description: The disk is full, failing or hung. The replica's log has the cause.
      - alert: RayschedElections
        expr: max by (job) (changes(raysched_raft_term[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps electing leaders."
          description: Look for a slow disk, a starved CPU or lost packets between the replicas.
      - alert: RayschedSlowCommits
        expr: histogram_quantile(0.99, sum by (job, le) (rate(raysched_raft_commit_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The slowest 1% of commits in {{ $labels.job }} take over {{ $value | humanizeDuration }}."
          description: Every change waits for a majority's disks, so groups and actors start late.
      - alert: RayschedCallsFail
        expr: sum by (job, method) (rate(raysched_grpc_calls_total{code="Internal"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.method }} calls fail inside {{ $labels.job }}."
          description: The leader's log has the cause.

  - name: raysched-work
    rules:
      - alert: RayschedWorkInfeasible
        expr: sum by (job) (raysched_not_running{verdict="infeasible"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} requests in {{ $labels.job }} fit no node."
          description: "`raysched why` says what is missing, and when they will be failed."
      - alert: RayschedWorkBlocked
        expr: sum by (job) (raysched_not_running{verdict="blocked"}) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} requests in {{ $labels.job }} wait for room that groups or actors hold."
          description: "`raysched why` names the holders."
      - alert: RayschedGPUsStranded
        expr: sum by (job) (raysched_stranded_gpus) >= 1 and sum by (job) (raysched_not_running) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} GPUs in {{ $labels.job }} have no CPU beside them, while work waits."
          description: 'Keep CPU work off GPU nodes with --gpu-nodes=reserved, or the selector raysched/gpu: "false".'
      - alert: RayschedGPUsReservedIdle
        expr: |
          sum by (job) (raysched_resources{resource="GPU", state="reserved_idle"})
            / sum by (job) (raysched_resources{resource="GPU"}) > 0.25
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the GPUs in {{ $labels.job }} are reserved but idle."
          description: "`raysched status` shows the groups that hold them."
