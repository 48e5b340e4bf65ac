"""raysched/gpu, apart, together and topology, on tasks, actors and groups.

Each key has two values in use at once.
"""

import harness as h

ZONE = "ray.io/availability-zone"
BY_ZONE = {"raysched/topology": "availability-zone"}


def place(*asks: tuple[str, dict[str, str]]) -> list[str]:
    """Starts work that all runs at once, in order, and returns its nodes."""
    tenants, nodes = [], []
    for kind, selector in asks:
        tenants.append(h.Tenant(kind, selector))
        nodes.append(tenants[-1].node())
    for tenant in tenants:
        tenant.leave()
    return nodes


def check_gpu() -> None:
    east = {ZONE: "east"}
    values = ("true", "False")
    nodes = place(*((k, {"raysched/gpu": v, **east}) for v in values for k in h.KINDS))
    h.expect(nodes == ["east-gpu"] * 3 + ["east"] * 3, f"raysched/gpu {values} gave {nodes}")


def check_apart() -> None:
    nodes = place(*((k, {"raysched/apart": name}) for k in h.KINDS for name in ("cats", "dogs")))
    h.expect(len(set(nodes[0::2])) == len(set(nodes[1::2])) == 3, f"apart gave {nodes}")


def check_together() -> None:
    ants, bees = {"raysched/together": "ants"}, {"raysched/together": "bees"}
    nodes = place(
        ("task", {**ants, "raysched/gpu": "true"}),
        ("group", {**bees, ZONE: "west"}),
        ("actor", ants),
        ("task", bees),
        ("group", ants),
        ("actor", bees),
    )
    h.expect(nodes == ["east-gpu", "west"] * 3, f"together gave {nodes}")


def check_topology() -> None:
    owls = {"raysched/apart": "owls", **BY_ZONE}
    elks = {"raysched/together": "elks", "raysched/topology": "rack"}
    nodes = place(
        ("actor", {**owls, "raysched/gpu": "true"}),
        ("group", {**elks, "raysched/gpu": "true"}),
        ("task", owls),
        ("task", {**elks, "raysched/gpu": "false"}),
    )
    h.expect(nodes == ["east-gpu"] * 2 + ["west"] * 2, f"topology gave {nodes}")
    group = h.reserve(
        "zoned", [{"CPU": 1}] * 2, strategy="STRICT_SPREAD", bundle_label_selector=[BY_ZONE, {}]
    )
    nodes = sorted(h.bundle_nodes(group))
    h.expect(nodes == ["east", "east-gpu"], f"a group within one zone is on {nodes}")


def case() -> str:
    h.add_node("east", cpus=6, labels={ZONE: "east", "rack": "a"})
    h.add_node("east-gpu", cpus=6, gpus=1, labels={ZONE: "east", "rack": "b"})
    h.add_node("west", cpus=6, labels={ZONE: "west", "rack": "b"})
    check_gpu()
    check_apart()
    check_together()
    check_topology()
    return "tasks, actors and groups obeyed raysched/gpu, apart, together and topology"


if __name__ == "__main__":
    h.main(case)
