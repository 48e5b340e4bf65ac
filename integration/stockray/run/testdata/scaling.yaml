node_types:
  - {name: gpu, min: 0, max: 2, boot: 1s, idle_timeout: 2s, resources: {CPU: 1, GPU: 1}}
  - {name: spare, count: 0, resources: {CPU: 1, spare: 1}}
