"""With no head node, objects beyond the store spill to disk, and `ray status` adds up."""

import os
import re
from pathlib import Path

import ray
from ray.util import placement_group

import harness as h

SIZE = 30_000_000  # a node's store holds two


def case() -> str:
    refs = [ray.put(bytes([n]) * SIZE) for n in range(5)]
    spilled = list(Path(os.environ["RAY_TMPDIR"]).glob("ray/*/ray_spilled_objects*/*"))
    h.expect(spilled, "five objects went into a store for two, and none is on disk")
    h.expect([ray.get(ref)[-1] for ref in refs] == list(range(5)), "an object came back changed")

    h.add_node("a", cpus=4, gpus=1)
    group = h.reserve("trainer", [{"CPU": 3, "GPU": 1}])
    actor = h.Worker.options(num_cpus=2, scheduling_strategy=h.inside(group)).remote()
    h.result(actor.pid.remote(), "an actor in the group")
    waiting = [
        placement_group([{"CPU": 2}] * 2, strategy="SPREAD"),
        h.Worker.options(num_cpus=4).remote(),
        h.where.options(num_cpus=3).remote(),
    ]
    lines = [
        r"2\.0/4\.0 CPU \(2\.0 used of 3\.0 reserved in placement groups\)",
        r"0\.0/1\.0 GPU \(0\.0 used of 1\.0 reserved in placement groups\)",
        r"\{'CPU': 4\.0\}: 1\+ pending tasks/actors",
        r"\{'CPU': 3\.0\}: 1\+ pending tasks/actors",
        r"\{'CPU': 2\.0\} \* 2 \(SPREAD\): 1\+ pending placement groups",
        r"(?s)( 1 node_.*){2}",
    ]

    def right() -> bool:
        status = h.ray_status()
        return all(re.search(line, status) for line in lines)

    if not h.eventually(right, h.REASON_WITHIN):
        print(h.ray_status())
        raise h.Wrong(f"`ray status` does not show the usage and the {len(waiting)} requests")
    return f"{len(spilled)} files were spilled, and `ray status` showed the usage and the demand"


if __name__ == "__main__":
    h.main(case)
