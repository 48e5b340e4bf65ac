# Something is infeasible, but what? A training job holds all four GPUs. One of its
# other requests can never run, one has to wait for the trainer, and one only waits
# its turn. Ray prints the same warning for all three.
node_types:
  - name: gpu
    resources: {CPU: 20, GPU: 4}
    labels: {ray.io/accelerator-type: T4}
  - name: cpu
    count: 2
    resources: {CPU: 32}

work:
  - name: trainer
    kind: group
    bundles: [&worker {CPU: 4, GPU: 1}, *worker, *worker, *worker]
  - name: train-worker
    kind: actor
    count: 4
    group: trainer
    resources: *worker
  - name: preprocess
    kind: task
    count: 40
    resources: {CPU: 4}
    runs: 1m
  - name: evaluate
    kind: task
    at: 10s
    resources: {CPU: 1, GPU: 1}
    runs: 1m
  - name: export
    kind: task
    at: 10s
    resources: {CPU: 1, GPU: 1}
    label_selector: {ray.io/accelerator-type: A100}

expect:
  - {work: train-worker, state: running}
  - {work: preprocess, state: finished}
  - {work: evaluate, state: blocked, says: group trainer}
  - {work: export, state: infeasible, says: A100}
  - {notice: "Waiting: task preprocess"}
  - {notice: "Failed: task export"}
