work:
  - {name: zoned, kind: actor, resources: {CPU: 1}, label_selector: {zone: b}}
  - {name: replica, kind: actor, count: 3, resources: {CPU: 1}, label_selector: {raysched/apart: replicas}}
  - {name: on-gpu, kind: task, resources: {CPU: 1}, label_selector: {raysched/gpu: "true"}}
  - {name: nowhere, kind: actor, resources: {CPU: 1}, label_selector: {zone: c}}
infeasible_after: never
expect:
  - {work: zoned, nodes: [gpu-0]}
  - {work: replica, count: 2, state: running, nodes: [cpu-0, gpu-0]}
  - {work: replica-2, state: blocked, reason_code: apart}
  - {work: on-gpu, nodes: [gpu-0]}
  - {work: nowhere, state: infeasible, reason_code: label}
