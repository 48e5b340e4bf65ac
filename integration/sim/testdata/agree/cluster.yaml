# The scenarios beside this file leave no choice of node or order, so virtual time, a
# live daemon and stock Ray programs on real raylets must all agree on them.
node_types:
  - {name: cpu, resources: {CPU: 2}, labels: {zone: a}}
  - {name: gpu, resources: {CPU: 3, GPU: 2}, labels: {zone: b}}
