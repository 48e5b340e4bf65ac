"""Ray's own autoscaler, on its fake node provider, lets a GPU node go for CPU work.

The config has no label or resource that tells the two types apart. Drop-in, the work is
marked; standalone, GPU nodes are reserved and the work is ordinary.
"""

import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from urllib.request import urlopen

import ray
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FAKE_HEAD_NODE_TYPE,
    FakeMultiNodeProvider,
)
from ray.autoscaler.v2.sdk import get_cluster_status
from ray.util import placement_group, remove_placement_group

import harness as h
import planes
from planes import ADDRESS, PATIENCE, RAYSCHED, until

HTTP = "127.0.0.1:6380"
MODE = sys.argv[1]
CPU_ONLY = {"raysched/gpu": "false"} if MODE == "drop-in" else {}


def node_type(most: int, **resources: int) -> dict:
    resources["object_store_memory"] = 80_000_000
    return {"resources": resources, "node_config": {}, "min_workers": 0, "max_workers": most}


CONFIG = {
    "cluster_name": "story",
    "provider": {
        # Not by the name "fake_multinode", whose file of defaults Ray's package lacks.
        "type": "external",
        "module": f"{FakeMultiNodeProvider.__module__}.{FakeMultiNodeProvider.__name__}",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
        "head_node_id": FAKE_HEAD_NODE_ID,
    },
    "cluster_synced_files": [],
    "setup_commands": [],
    "head_setup_commands": [],
    "worker_setup_commands": [],
    "max_workers": 8,
    "idle_timeout_minutes": 0.05,
    "head_node_type": FAKE_HEAD_NODE_TYPE,
    "available_node_types": {
        FAKE_HEAD_NODE_TYPE: node_type(0),
        "gpu": node_type(4, CPU=4, GPU=1),
        "cpu": node_type(2, CPU=2),
    },
}


def kind(node: dict) -> str:
    return "gpu" if "GPU" in node["Resources"] else "cpu" if "CPU" in node["Resources"] else "head"


def alive() -> dict[str, str]:
    return {node["NodeID"]: kind(node) for node in ray.nodes() if node["Alive"]}


@ray.remote(num_cpus=2, label_selector=CPU_ONLY)
def crunch(release: str) -> str:
    while not os.path.exists(release):
        time.sleep(0.1)
    return ray.get_runtime_context().get_node_id()


RELEASE = os.path.abspath("release")
held, tasks = [], []


def gpu_work_brings_up_a_gpu_node():
    held.append(h.Worker.options(num_gpus=1, num_cpus=0).remote())
    node = h.result(held[0].where.remote(), "the GPU actor", PATIENCE)
    h.expect(alive()[node] == "gpu", "the actor is on no GPU node")


def cpu_work_brings_up_cpu_nodes_and_the_gpu_node_goes():
    tasks.extend(crunch.remote(RELEASE) for _ in range(30))
    until(lambda: Counter(alive().values())["cpu"] == 2, "the CPU type's rise to its maximum")
    ray.kill(held.pop())
    until(lambda: "gpu" not in alive().values(), "the GPU node's release")


def the_rest_waits_is_explained_and_launches_nothing():
    def waiting() -> int:
        demands = get_cluster_status(ADDRESS).resource_demands.ray_task_actor_demand
        return sum(bundle.count for demand in demands for bundle in demand.bundles_by_count)

    def reports() -> int:
        with urlopen(f"http://{HTTP}/metrics") as page:
            return int(re.search(r'"ReportAutoscalingState"} (\d+)', page.read().decode())[1])

    until(lambda: waiting() == 28, "the reporting of each waiting task, once")
    group = placement_group([{"CPU": 1}], bundle_label_selector=[CPU_ONLY])
    before = reports()
    until(lambda: reports() >= before + 5, "five rounds of the autoscaler")
    print(why := subprocess.run([RAYSCHED, "why"], capture_output=True, text=True).stdout)
    h.expect("crunch" in why and "waiting" in why.lower(), f"`raysched why` says: {why}")
    remove_placement_group(group)


def all_of_it_runs_on_cpu_nodes():
    cpu_nodes = {node for node, kind in alive().items() if kind == "cpu"}
    Path(RELEASE).touch()
    h.expect(set(ray.get(tasks, timeout=PATIENCE)) == cpu_nodes, "tasks ran elsewhere")
    status = get_cluster_status(ADDRESS)
    h.expect(not status.pending_launches + status.pending_nodes, f"more is coming: {status}")
    h.expect(len(ray.nodes()) == 4, f"more than one GPU node was launched: {ray.nodes()}")


if __name__ == "__main__":
    Path("cluster.json").write_text(json.dumps(CONFIG))
    os.environ |= {
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        "RAY_FAKE_CLUSTER": "1",
        "RAY_enable_autoscaler_v2": "1",
        "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD_NODE_ID,
    }
    head = [f"--autoscaling-config={os.path.abspath('cluster.json')}", "--include-dashboard=false"]
    planes.start(MODE, head, [f"--http={HTTP}"] + ([] if CPU_ONLY else ["--gpu-nodes=reserved"]))
    ray.init()
    planes.run(
        [
            gpu_work_brings_up_a_gpu_node,
            cpu_work_brings_up_cpu_nodes_and_the_gpu_node_goes,
            the_rest_waits_is_explained_and_launches_nothing,
            all_of_it_runs_on_cpu_nodes,
        ]
    )
