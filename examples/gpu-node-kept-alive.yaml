# CPU work keeps a GPU node alive. The GPU node is started on demand, and the CPU task
# that follows would land on it and keep it running for two hours. One selector sends
# the task to a cheap pool instead. Delete it to see the bill; then try
# --gpu-nodes reserved, which does the same for all work.
node_types:
  - name: gpu
    max: 1
    boot: 3m
    idle_timeout: 5m
    resources: {CPU: 8, GPU: 1, memory: 32Gi}
  - name: highmem
    max: 4
    boot: 1m
    idle_timeout: 5m
    resources: {CPU: 8, memory: 64Gi}

work:
  - name: infer
    kind: task
    resources: {CPU: 1, GPU: 1}
    runs: 10m
  - name: aggregate
    kind: task
    after: infer
    resources: {CPU: 4, memory: 24Gi}
    label_selector: {raysched/gpu: "false"}
    runs: 2h

expect:
  - {work: aggregate, state: finished, on_type: highmem, waits_at_most: 70s}
  - {node_type: gpu, nodes_at_end: 0, node_time_at_most: 20m}
