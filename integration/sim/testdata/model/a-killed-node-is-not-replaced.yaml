node_types: [{name: gpu, count: 2, resources: {GPU: 1}}]
work: [{name: pair, kind: group, bundles: [{GPU: 1}, {GPU: 1}], runs: 1h}]
faults: [{at: 1m, kill_node: gpu-0}]
expect: [{work: pair, state: infeasible, nodes: ["", gpu-1], says: not failed}]
