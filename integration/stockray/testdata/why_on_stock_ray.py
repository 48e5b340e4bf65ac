"""On Ray's own GCS, a trainer reserves all 28 CPUs and other work waits: `why` explains it."""

import json

from ray.util import placement_group

import harness as h

EXPECTED = {
    "read_shard": "task read_shard needs 1 CPU, but group train-run-7 (this job) reserves all 28."
    " Free 1 CPU, add a node, or run it inside the group.",
    "second": "actor second needs 4 CPU in bundle 0 of group train-run-7, but actor coordinator",
    "too-big": "group too-big needs {2 GPU}, but no node has more than 1 GPU.",
}


def headlines() -> dict[str, str]:
    status, output = h.raysched("why", "--json")
    h.expect(status in (0, 1), f"`raysched why` ended with {status}: {output}")
    return {d["work"]["name"]: d["headline"] for d in json.loads(output)["diagnoses"]}


def case() -> str:
    for n in range(7):
        h.add_node(f"worker-{n}", cpus=4, gpus=1)
    group = h.reserve("train-run-7", [{"CPU": 4}] + [{"CPU": 4, "GPU": 1}] * 6)
    first = h.inside(group, 0)
    coordinator = h.Worker.options(name="coordinator", num_cpus=1, scheduling_strategy=first)
    running = coordinator.remote()
    h.result(running.where.remote(), "the coordinator")
    _waiting = [
        h.where.options(num_cpus=1, name="read_shard").remote(),
        h.Worker.options(name="second", num_cpus=4, scheduling_strategy=first).remote(),
        placement_group([{"GPU": 2}], name="too-big"),
    ]

    h.eventually(lambda: headlines().keys() == EXPECTED.keys(), h.REASON_WITHIN)
    status, text = h.raysched("why")
    print(text)
    h.expect(status == 1 and "does not tell everything" in text, f"status {status}: {text}")
    found = headlines()
    h.expect(found.keys() == EXPECTED.keys(), f"`raysched why` lists {list(found)}")
    for name, start in EXPECTED.items():
        h.expect(found[name].startswith(start), f"of {name}, it says: {found[name]}")
    return "`raysched why` named the group, the actor in the bundle, and the missing GPU"


if __name__ == "__main__":
    h.main(case)
