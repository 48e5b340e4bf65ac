"""Times everyday work through a stock Python driver on real raylets.

Run it as a case, against either control plane: `cases/run stock|PATH/TO/raysched speed.py`.
"""

import os
import statistics
import time
from collections.abc import Callable

import ray
from ray.util import placement_group, remove_placement_group

import harness as h

ACTORS = 200  # each is a Python process
REST = 3  # seconds, in which workers that the last step asked for finish starting


def median_ms(runs: int, work: Callable[[], object]) -> float:
    time.sleep(REST)
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def cycle_groups(count: int) -> None:
    groups = [placement_group([{"slot": 1}]) for _ in range(count)]
    h.expect(all(group.wait(30) for group in groups), "a group was not placed")
    for group in groups:
        remove_placement_group(group)


def start_actors() -> None:
    actors = [h.Worker.options(num_cpus=0).remote() for _ in range(ACTORS)]
    ray.get([actor.pid.remote() for actor in actors])


def case() -> str:
    for name in ("a", "b"):
        h.add_node(name, cpus=2, resources={"slot": 200})

    # Ray returns an idle worker at once, so each of these single tasks takes a new lease.
    tasks = {"one task": h.where}
    if os.environ["CASE_HAS_HEAD"] != "1":
        tasks["one task through a sink"] = h.where.options(label_selector={"raysched/gpu": "false"})
    ray.get([task.remote() for task in tasks.values() for _ in range(100)])

    took = {
        "one group": median_ms(2000, lambda: cycle_groups(1)),
        "100 groups": median_ms(20, lambda: cycle_groups(100)),
        "2,000 tasks": median_ms(5, lambda: ray.get([h.where.remote() for _ in range(2000)])),
    }
    for what, task in tasks.items():
        took[what] = median_ms(1000, lambda task=task: ray.get(task.remote()))
    took[f"{ACTORS} actors"] = median_ms(1, start_actors)
    return "; ".join(f"{what}: {ms:.1f} ms" for what, ms in took.items())


if __name__ == "__main__":
    h.main(case)
