node_types:
  - {name: gpu, count: 2, resources: {CPU: 4, GPU: 2}}
  - {name: cpu, count: 1, resources: {CPU: 4}}
