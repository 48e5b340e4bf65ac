infeasible_after: 2m
node_types: [{name: cpu, resources: {CPU: 1}}, {name: gpu, count: 0, resources: {GPU: 2}}]
work:
  - {name: too-early, resources: {GPU: 1}, runs: 1s}
  - {name: in-time, at: 2m, resources: {GPU: 1}, runs: 1s}
faults: [{at: 3m, add_node: gpu}]
expect:
  - {work: too-early, state: infeasible, says: given up after 2m}
  - {work: in-time, state: finished}
