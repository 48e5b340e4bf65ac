node_types:
  - {name: a, resources: {CPU: 1}, labels: {side: a}}
  - {name: b, resources: {CPU: 1}, labels: {side: b}}
work:
  - {name: task, label_selector: {side: a}, awaits: subtask}
  - {name: subtask, label_selector: {side: a}, parent: task, runs: 1s}
  - {name: actor, kind: actor, resources: {CPU: 1}, label_selector: {side: b}, awaits: starved}
  - {name: starved, label_selector: {side: b}, parent: actor, runs: 1s}
  - {name: next, after: [task, actor]}
expect:
  - {work: task, state: finished}
  - {work: actor, state: running, says: awaits task starved}
  - {work: starved, state: blocked}
  - {work: next, state: blocked, reason_code: dependency, says: follows actor actor}
