"""The daemon is killed with -9 under a running driver, and restarted on its data directory.

All that it acknowledged is still there, the driver carries on and hears its workers, no
raylet is left with a bundle, and a task that waits for a CPU node keeps off the GPU node.
"""

import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import ray
from ray.experimental import internal_kv
from ray.util import get_placement_group, placement_group, remove_placement_group

import harness as h

OFF_GPU_NODES = {"raysched/gpu": "false"}


@ray.remote(num_cpus=1)
class Counter:
    count = 0

    def add(self) -> int:
        self.count += 1
        print(f"counted to {self.count}")
        return self.count


@ray.remote(num_cpus=1, label_selector=OFF_GPU_NODES)
def occupy_until(path: str) -> str:
    Path(path + ".started").touch()
    while not os.path.exists(path):
        time.sleep(0.05)
    return ray.get_runtime_context().get_node_id()


def find_daemon() -> tuple[int, list[str]]:
    for process in Path("/proc").glob("[0-9]*"):
        try:
            command = (process / "cmdline").read_text().split("\0")[:-1]
        except OSError:
            continue
        if command[1:2] == ["serve"]:
            return int(process.name), command
    raise h.SetupFailed("no raysched daemon is running")


def churn(stop: threading.Event) -> None:
    """Keeps groups at every stage of their commit, so that the kill finds some half done."""
    while not stop.is_set():
        groups = [placement_group([{"slot": 1}] * 2, strategy="STRICT_SPREAD") for _ in range(4)]
        groups[0].wait(30)
        for group in groups:
            remove_placement_group(group)


def free(resource: str) -> float:
    return ray.available_resources().get(resource, 0)


def case() -> str:
    h.add_node("cpu", cpus=1, resources={"slot": 4})
    h.add_node("gpu", cpus=8, gpus=1, resources={"slot": 4})
    group = h.reserve("kept", [{"CPU": 1, "GPU": 1}])
    counter = Counter.options(name="counter", scheduling_strategy=h.inside(group)).remote()
    h.result(counter.add.remote(), "the actor")
    internal_kv._internal_kv_put("key", "value")

    release = os.path.abspath("release")
    running = occupy_until.remote(release)
    started = h.eventually(lambda: os.path.exists(release + ".started"), h.START_WITHIN)
    h.expect(started, "a task with raysched/gpu=false did not start")
    waiting = h.where.options(label_selector=OFF_GPU_NODES).remote()
    h.expect(h.outcome(lambda: waiting, 1).kind == "waiting", "a task used the GPU node")

    pid, command = find_daemon()
    second = subprocess.run(command, capture_output=True, text=True, timeout=h.START_WITHIN)
    h.expect(second.returncode == 2 and "another raysched" in second.stderr, second.stderr)

    stop = threading.Event()
    churner = threading.Thread(target=churn, args=(stop,))
    churner.start()
    time.sleep(0.3)
    os.kill(pid, signal.SIGKILL)
    stop.set()
    time.sleep(0.5)
    subprocess.Popen(command)
    churner.join()

    h.expect(internal_kv._internal_kv_get("key") == b"value", "a KV entry was lost")
    h.expect(h.bundle_nodes(get_placement_group("kept")) == ["gpu"], "the group was lost")
    count = h.result(ray.get_actor("counter").add.remote(), "the actor after the restart")
    h.expect(count == 2, f"the actor has counted to {count}, so it was restarted")
    heard = h.eventually(lambda: "counted to 2" in h.driver_output(), h.START_WITHIN)
    h.expect(heard, "the driver no longer gets its workers' output")
    h.expect(
        h.eventually(lambda: free("slot") == 8, h.START_WITHIN),
        f"{8 - free('slot'):g} bundles leaked",
    )
    h.result(h.Worker.remote().pid.remote(), "a new actor")

    h.expect(h.outcome(lambda: waiting, 1).kind == "waiting", "a task used the GPU node")
    Path(release).touch()
    ran = [h.node_name(h.result(ref, "a task kept off GPU nodes")) for ref in (running, waiting)]
    h.expect(ran == ["cpu", "cpu"], f"the tasks ran on {ran}")
    h.expect(
        h.eventually(lambda: free("CPU") == 8, h.START_WITHIN),
        f"{free('CPU'):g} CPUs are free, not 8",
    )
    h.expect(len(ray.nodes()) == 3, "a sink shows among the nodes")
    return "a group, an actor, a KV entry, output and two tasks came through kill -9"


if __name__ == "__main__":
    h.main(case)
