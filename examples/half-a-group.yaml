# Half a group. Twelve trials each want two of six workers, and two workers die just
# as the driver starts the first trial. The driver goes on only once that trial has
# started, so the groups that hold the other workers would never be used.
node_types:
  - name: gpu
    count: 6
    resources: &whole-node {CPU: 10, GPU: 1}

work:
  - name: first-trial
    kind: group
    bundles: [*whole-node, *whole-node]
    awaits: first-worker
  - name: first-worker
    kind: actor
    count: 2
    at: 1m
    group: first-trial
    resources: *whole-node
    runs: 10m
  - name: trial
    kind: group
    count: 11
    bundles: [*whole-node, *whole-node]
    awaits: worker
    paired: true
  - name: worker
    kind: actor
    count: 22
    group: trial
    parent: first-worker-1
    resources: *whole-node
    runs: 10m

faults:
  - {at: 1m, kill_node: gpu-0}
  - {at: 1m, kill_node: gpu-5}

expect:
  - {notice: group first-trial lost bundle}
  - {notice: gave up its bundles so that the older group first-trial can be made whole}
  - {work: first-worker, state: finished, waits_at_most: 5s}
  - {work: trial, state: finished}
  - {work: worker, state: finished}
