# CPU work, an idle GPU node, and a CPU pool that may grow no further. With GPU nodes
# reserved, the work waits for the pool: it neither keeps the GPU node alive nor
# starts another.
gpu_nodes: reserved

node_types:
  - name: gpu
    max: 4
    boot: 3m
    idle_timeout: 5m
    resources: {CPU: 8, GPU: 1, memory: 32Gi}
  - name: highmem
    max: 2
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
    count: 12
    after: infer
    resources: {CPU: 4, memory: 24Gi}
    runs: 30m

expect:
  - {work: aggregate, state: finished, on_type: highmem}
  - {node_type: gpu, nodes_at_end: 0, node_time_at_most: 20m}
