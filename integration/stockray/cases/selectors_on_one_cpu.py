"""Priorities, misspelt selectors, spaces in a list and recursion, all on a single CPU."""

import ray
from ray.util import placement_group

import harness as h

NO_GPU = {"raysched/gpu": "false"}


@ray.remote(label_selector=NO_GPU)
def depth(levels: int) -> int:
    return 1 + ray.get(depth.remote(levels - 1)) if levels else 0


def check_misspelt() -> None:
    typo = {"raysched/appart": "x"}
    valid = "appart.*raysched/gpu.*/apart.*/together.*/topology.*/priority"
    for kind, submit in {
        "task": lambda: h.where.options(label_selector=typo).remote(),
        "actor": lambda: h.Worker.options(label_selector=typo).remote().where.remote(),
        "group": lambda: placement_group([{"CPU": 1}], bundle_label_selector=[typo]).ready(),
    }.items():
        h.expect_error(submit, f"a {kind} with a misspelt selector", valid)


def check_spaces() -> None:
    for kind in h.KINDS:
        tenant = h.Tenant(kind, {"tier": "in(q, c)"})
        tenant.node()
        tenant.leave()


def check_priorities() -> None:
    blocker = h.Tenant("group", {})
    blocker.node()
    asks = {10: "task", 20: "group", 30: "actor", 50: "task", 70: "group", 80: "actor", 90: "task"}
    selectors = {priority: {"raysched/priority": str(priority)} for priority in asks}
    tenants = [h.Tenant(kind, selectors[priority]) for priority, kind in asks.items()]
    # A task that needs no CPU follows each waiting one to the scheduler, and passes it.
    for priority in (p for p, kind in asks.items() if kind == "task"):
        probe = h.where.options(num_cpus=0, label_selector=selectors[priority])
        h.result(probe.remote(), "a task without CPUs")
    blocker.leave()
    for tenant in reversed(tenants):  # one that came out of turn would keep the CPU
        tenant.node()
        tenant.leave()


def case() -> str:
    h.add_node("only", cpus=1, labels={"tier": "c"})
    check_misspelt()
    check_spaces()
    check_priorities()
    levels = h.result(depth.remote(3), "a task that waits for its children")
    h.expect(levels == 3, f"the recursion gave {levels}")
    return "priorities held, typos failed, `in(q, c)` matched, and parents lent their CPU"


if __name__ == "__main__":
    h.main(case)
