work:
  - {name: trainer, kind: group, bundles: [{CPU: 3, GPU: 1}, {CPU: 2}], strategy: STRICT_SPREAD}
  - {name: worker, kind: actor, group: trainer, resources: {CPU: 1, GPU: 1}}
  - {name: loader, kind: task, group: trainer, bundle: 1, resources: {CPU: 2}}
  - {name: outside, kind: actor, resources: {CPU: 1}}
  - {name: second, kind: group, bundles: [{GPU: 2}]}
expect:
  - {work: trainer, state: running, nodes: [gpu-0, cpu-0]}
  - {work: worker, nodes: [gpu-0]}
  - {work: loader, nodes: [cpu-0]}
  - {work: outside, state: blocked, says: group trainer}
  - {work: second, state: blocked}
