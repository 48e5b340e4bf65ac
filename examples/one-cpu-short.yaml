# One CPU short. A trainer reserves all 28 CPUs, and then waits for a task that needs
# one more. The same task runs at once inside the group.
node_types:
  - name: gpu
    count: 7
    resources: {CPU: 4, GPU: 1}

work:
  - name: trainer
    kind: group
    bundles: [{CPU: 4}, &worker {CPU: 4, GPU: 1}, *worker, *worker, *worker, *worker, *worker]
  - name: coordinator
    kind: actor
    group: trainer
    bundle: 0
    resources: {CPU: 1}
  - name: train-worker
    kind: actor
    count: 6
    group: trainer
    resources: *worker
  - name: read-data
    kind: task
    at: 5s
    resources: {CPU: 1}
    runs: 30s
  - name: read-data-inside
    kind: task
    at: 5s
    group: trainer
    resources: {CPU: 1}
    runs: 30s

expect:
  - {work: train-worker, state: running}
  - {work: read-data, state: blocked, reason_code: own-group, says: group trainer}
  - {work: read-data-inside, state: finished, waits_at_most: 1s}
