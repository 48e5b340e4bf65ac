node_types:
  - {name: old, resources: {CPU: 3}}
  - {name: new, count: 0, resources: {CPU: 3}}
work:
  - {name: retried, runs: 10m}
  - {name: fragile, kind: actor, resources: {CPU: 1}, restarts: 0}
  - {name: resumed, kind: group, bundles: [{CPU: 1}], runs: 10m}
  - {name: orphan, after: fragile}
faults:
  - {at: 4m, kill_node: old-0}
  - {at: 5m, add_node: new}
  - {at: 6m, drain_node: new-0}
expect:
  - {work: retried, state: finished, nodes: [new-0]}
  - {work: resumed, state: finished, nodes: [new-0]}
  - {work: fragile, state: gave_up, reason_code: node-died}
  - {work: orphan, state: gave_up, reason_code: dependency}
  - {node_type: new, nodes_at_end: 0, node_time_at_most: 10m}
