# Time matters here, but leaves no choice.
node_types:
  - {name: a, resources: {CPU: 2}}
  - {name: b, count: 0, resources: {CPU: 2, GPU: 1}}
  - {name: c, max: 1, idle_timeout: 20s, resources: {disk: 1}}
work:
  - {name: first, kind: task, resources: {CPU: 2}, runs: 20s}
  - {name: hasty, kind: actor, resources: {CPU: 1}, patience: 0s}
  - {name: pair, kind: group, after: first, bundles: [{CPU: 1}]}
  - {name: member, kind: actor, group: pair, resources: {CPU: 1}}
  - {name: oversized, kind: task, group: pair, resources: {CPU: 2}}
  - {name: early, kind: task, resources: {GPU: 1}, runs: 10s}
  - {name: scratch, kind: actor, resources: {disk: 1}, runs: 10s}
faults:
  - {at: 1m, add_node: b}
  - {at: 2m, kill_node: a-0}
expect:
  - {work: first, state: finished, nodes: [a-0]}
  - {work: hasty, state: gave_up}
  - {work: pair, state: running, nodes: [b-0]}
  - {work: member, state: running, nodes: [b-0]}
  - {work: oversized, state: infeasible, reason_code: larger-than-bundle}
  - {work: early, state: finished, nodes: [b-0]}
  - {work: scratch, state: finished, nodes: [c-0]}
  - {node_type: c, nodes_at_end: 0}
  - {notice: group pair lost bundle 0}
