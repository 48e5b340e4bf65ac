until: 1h
node_types: [{name: n, resources: {CPU: 2}}]
work:
  - {name: box, kind: group, bundles: [{CPU: 2}], runs: 1m}
  - {name: server, kind: actor, group: box, resources: {CPU: 1}}
  - {name: long, count: 2, group: box, runs: 2m}
  - {name: tomorrow, at: 24h}
expect:
  - {work: server, state: finished}
  - {work: long-0, state: gave_up, reason_code: group-removed}
  - {work: long-1, state: infeasible, reason_code: group-removed}
  - {work: tomorrow, state: waiting, reason_code: not-arrived}
