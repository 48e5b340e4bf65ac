node_types: [{name: n, resources: {CPU: 2}}]
work:
  - {name: stream, count: 20, every: 1s, bundles: [{CPU: 1}], runs: 10s}
  - {name: large, kind: group, at: 2s, bundles: [{CPU: 2}], runs: 1s}
expect:
  - {work: large, state: finished, waits_at_most: 30s}
