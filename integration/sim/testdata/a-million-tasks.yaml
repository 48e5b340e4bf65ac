# A million tasks of three shapes on 10,000 nodes, to show the simulator's speed.
node_types:
  - {name: cpu, count: 9000, resources: {CPU: 16, memory: 64Gi}}
  - {name: gpu, count: 1000, resources: {CPU: 32, GPU: 4, memory: 256Gi}}

work:
  - {name: parse, count: 700000, every: 1ms, resources: {CPU: 1}, runs: 1m, runs_up_to: 5m}
  - {name: join, count: 250000, every: 3ms, resources: {CPU: 2, memory: 8Gi}, runs: 30s, runs_up_to: 2m}
  - {name: embed, count: 50000, every: 10ms, resources: {CPU: 2, GPU: 0.5}, runs: 1m, runs_up_to: 3m}
