node_types: [{name: n, resources: {CPU: 2}}]
work:
  - {name: stream, count: 20, every: 1s, resources: {CPU: 1}, runs: 10s}
  - {name: urgent, kind: group, at: 2s, job: other, priority: 100, bundles: [{CPU: 2}], runs: 1s}
expect:
  - {work: stream, state: finished, waits_at_most: 72s} # as if the group were not there
  - {work: urgent, state: finished}
