work:
  - {name: trainer, kind: group, bundles: [{CPU: 2, GPU: 1}, {CPU: 2, GPU: 1}]}
  - {name: train-worker, kind: actor, count: 2, group: trainer, resources: {CPU: 2, GPU: 1}}
  - {name: embedder, kind: actor, count: 4, resources: {CPU: 1, GPU: 0.5}}
  - {name: preprocess, kind: task, count: 8, resources: {CPU: 1}, runs: 200ms}
