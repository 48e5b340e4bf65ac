node_types:
  - {name: cpu, count: 1, resources: {CPU: 8, memory: 32Gi}}
  - {name: gpu, count: 2, resources: {CPU: 16, GPU: 4, memory: 128Gi}}
