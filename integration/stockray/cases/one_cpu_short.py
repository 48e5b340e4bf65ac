"""A trainer reserves all 28 CPUs of seven nodes, and a 1-CPU task outside its group waits.

The user must hear which group it is and what to do, and be able to see where the
coordinator runs. The task must run once it is sent into the group.
"""

import re

import ray

import harness as h


@ray.remote(num_cpus=1)
class Coordinator:
    def where(self) -> str:
        return ray.get_runtime_context().get_node_id()


def case() -> str:
    for n in range(7):
        h.add_node(f"worker-{n}", cpus=4, gpus=1)
    group = h.reserve("train-run-7", [{"CPU": 4}] + [{"CPU": 4, "GPU": 1}] * 6)
    coordinator = Coordinator.options(scheduling_strategy=h.inside(group, 0)).remote()
    node = h.result(coordinator.where.remote(), "the coordinator")

    waiting = h.where.options(num_cpus=1, name="read_shard").remote()
    told = re.escape(
        "task read_shard needs 1 CPU, but group train-run-7 (this job) reserves all 28. "
        "Free 1 CPU, add a node, or run it inside the group."
    )
    h.expect(
        h.eventually(lambda: re.search(told, h.driver_output()), h.ERROR_WITHIN),
        f"the driver was not told of the group within {h.ERROR_WITHIN:g} s",
    )
    status, why = h.raysched("why", "read_shard")
    h.expect(status == 1 and re.search(told, why), f"`raysched why` ended with {status}: {why}")
    _, view = h.raysched("status")
    place = rf"actor Coordinator .* {node[:8]}.* in bundle 0 of train-run-7"
    h.expect(re.search(place, view), f"`raysched status` does not place the coordinator: {view}")
    h.expect(re.search(r"task read_shard .* blocked", view), f"no verdict in: {view}")

    h.expect(h.outcome(lambda: waiting, 0.1).kind == "waiting", "the blocked task did not wait")
    inside = h.where.options(num_cpus=1, scheduling_strategy=h.inside(group))
    h.result(inside.remote(), "the task in the group")
    return "the driver, `why` and `status` named the group, and its advice worked"


if __name__ == "__main__":
    h.main(case)
