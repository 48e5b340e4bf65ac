"""Three scenarios, played as stock Ray programs, end as `raysched sim` says they will."""

import json
import os
import time
from pathlib import Path

import ray
import yaml
from ray.util import placement_group, remove_placement_group

from harness import (
    START_WITHIN,
    Worker,
    add_node,
    bundle_nodes,
    eventually,
    expect,
    inside,
    main,
    node_name,
    outcome,
    raysched,
    state,
)

SCENARIOS = Path(__file__).parents[2] / "sim" / "testdata" / "agree"
CLUSTER = SCENARIOS / "cluster.yaml"


@ray.remote
def stay(link: str) -> None:
    """Says where it is, and runs until its link is gone."""
    os.symlink(ray.get_runtime_context().get_node_id(), link)
    while os.path.lexists(link):
        time.sleep(0.05)


class Item:
    """One task, actor or group of a scenario, submitted through Ray's API."""

    def __init__(self, name: str, work: dict, items: dict[str, "Item"]) -> None:
        self.name, self.kind, self.link = name, work["kind"], os.path.abspath(name)
        if self.kind == "group":
            self.handle = placement_group(work["bundles"], work.get("strategy", "PACK"), name)
            return
        options = {
            "name": name,
            "num_cpus": work["resources"].get("CPU", 0),
            "num_gpus": work["resources"].get("GPU", 0),
            "label_selector": work.get("label_selector"),
        }
        if "group" in work:
            group = items[work["group"]].handle
            options["scheduling_strategy"] = inside(group, work.get("bundle", -1))
        if self.kind == "actor":
            self.handle = Worker.options(**options).remote()
            self.home = self.handle.where.remote()
        else:
            self.handle = stay.options(**options).remote(self.link)

    def nodes(self) -> list[str]:
        if self.kind == "group":
            return bundle_nodes(self.handle) if state(self.handle) == "CREATED" else []
        if self.kind == "task":
            return [node_name(os.readlink(self.link))] if os.path.lexists(self.link) else []
        seen = outcome(lambda: self.home, 0.1)
        return [node_name(seen.value)] if seen.kind == "value" else []

    def stands(self) -> tuple[str, list[str]]:
        if nodes := self.nodes():
            return "running", nodes
        status, text = raysched("why", "--json", self.name)
        diagnoses = json.loads(text)["diagnoses"] if status < 2 else []
        return diagnoses[0]["verdict"] if diagnoses else "unknown", []

    def end(self) -> None:
        if self.kind == "group":
            remove_placement_group(self.handle)
        elif self.kind == "actor":
            ray.kill(self.handle)
        elif self.nodes():
            os.unlink(self.link)
            ray.get(self.handle)
        else:
            ray.cancel(self.handle, force=True)


def play(scenario: Path) -> None:
    status, text = raysched("sim", str(scenario), "--cluster", str(CLUSTER), "--json")
    expect(status == 0, f"sim fails on {scenario.name}: {text[-200:]}")
    foretold = {o["name"]: (o["state"], o["nodes"]) for o in json.loads(text)["work"]}
    items: dict[str, Item] = {}
    for work in yaml.safe_load(scenario.read_text())["work"]:
        copies = [f"{work['name']}-{i}" for i in range(work.get("count", 0))]
        for name in copies or [work["name"]]:
            item = items[name] = Item(name, work, items)
            agrees = eventually(lambda i=item: i.stands() == foretold[i.name], START_WITHIN)
            expect(agrees, f"{scenario.name}: {name} is {item.stands()}, not {foretold[name]}")
            if item.kind == "task":
                time.sleep(0.3)  # raylets hear of each other's tasks every 100 ms
    for item in reversed(items.values()):
        item.end()

    def empty() -> bool:
        return ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"]

    expect(eventually(empty, START_WITHIN), f"{scenario.name} left CPUs in use")


def case() -> str:
    for node in yaml.safe_load(CLUSTER.read_text())["node_types"]:
        has = node["resources"]
        add_node(
            f"{node['name']}-0", cpus=has["CPU"], gpus=has.get("GPU", 0), labels=node["labels"]
        )
    for name in ("groups", "selectors", "tasks"):
        play(SCENARIOS / f"{name}.yaml")
    return "three scenarios gave the placements and verdicts that sim foretold"


main(case)
