work:
  - {name: trainer, kind: group, bundles: [{CPU: 4}, {CPU: 4, GPU: 2}, {CPU: 4, GPU: 2}]}
  - {name: read-data, kind: task, resources: {CPU: 1}, runs: 200ms}
