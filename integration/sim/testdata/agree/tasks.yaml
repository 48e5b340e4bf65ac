work:
  - {name: plain, kind: task, count: 3, resources: {CPU: 1}}
  - {name: infer, kind: task, resources: {CPU: 1, GPU: 0.5}}
  - {name: behind, kind: task, resources: {CPU: 2}}
expect:
  - {work: plain, state: running, nodes: [cpu-0, cpu-0, gpu-0]}
  - {work: infer, state: running, nodes: [gpu-0]}
  - {work: behind, state: waiting, reason_code: busy}
