node_types:
  - {name: cpu, count: 20, resources: {CPU: 8}}
  - {name: gpu, resources: {CPU: 8, GPU: 1}}
jobs: [{name: near, node: cpu-7}, {name: on-gpu, node: gpu-0}]
work:
  - {name: local, count: 4} # until the node is half full
  - {name: shy, job: on-gpu}
expect:
  - {work: local, nodes: [cpu-7, cpu-7, cpu-7, cpu-7]}
  - {work: shy, on_type: cpu}
