node_types: [{name: a, count: 2, resources: {CPU: 2, GPU: 2}}]
