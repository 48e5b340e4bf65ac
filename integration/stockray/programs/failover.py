"""Stock Ray rides through the loss of the leader of three replicas, in three ways.

One name stands for a forwarder and, after it, the replicas. Ray's processes use the
forwarder while the leader is frozen; once it is gone they use the replicas directly.
"""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import ray
from ray.util import placement_group, remove_placement_group

import harness as h

NAME = "gcs.test"
FORWARDER = "127.0.0.10:6379"
REPLICAS = ["127.0.0.11:6379", "127.0.0.12:6379", "127.0.0.13:6379"]
SECRET = "a-value-in-the-jobs-environment"
SELECTOR = {"raysched/gpu": "false"}
WITHIN = 45.0  # under the minute after which Ray would recover by itself, or give up

processes: dict[str, subprocess.Popen[bytes]] = {}


def start(address: str) -> None:
    serve = ["serve", "--data-dir", address, "--http", "", "--log-level", "debug"]
    command = ["forward"] if address == FORWARDER else serve
    command += ["--listen", address, "--peers", ",".join(REPLICAS)]
    with open("raysched.log", "a") as log:
        processes[address] = subprocess.Popen([os.environ["RAYSCHED_BINARY"], *command], stderr=log)


def end(address: str, how: signal.Signals) -> None:
    processes[address].send_signal(how)
    processes[address].wait()


def well_leader() -> str:
    """The leader, if every replica is well."""
    status, output = h.raysched("members", "--json", "--address", REPLICAS[0])
    members = json.loads(output) if status == 0 else {"leader": "", "replicas": []}
    well = all(replica["role"] in ("leader", "follower") for replica in members["replicas"])
    return members["leader"] if well else ""


def lead_from(address: str) -> None:
    def leads() -> bool:
        if well_leader() not in ("", address):
            h.raysched("members", "hand-over", address, "--address", address)
        return well_leader() == address

    h.expect(h.eventually(leads, WITHIN), f"{address} did not become the leader")


@ray.remote(num_cpus=1)
class Counter:
    count = 0

    def add(self) -> int:
        self.count += 1
        print(f"counted to {self.count}.")
        return self.count


@ray.remote(num_cpus=1, max_retries=0, label_selector=SELECTOR)
def run_until(path: str) -> None:
    Path(path + ".started").touch()
    while not os.path.exists(path):
        time.sleep(0.05)


def ride_through(what: str, counter: ray.actor.ActorHandle, fault: Callable[[], None]) -> str:
    """Causes a fault while one task runs by way of a sink and another waits there."""
    count = h.result(counter.add.remote(), "the actor", WITHIN)
    release = os.path.abspath(f"release-{count}")
    tasks = [run_until.remote(release)]
    started = h.eventually(lambda: os.path.exists(release + ".started"), WITHIN)
    h.expect(started, f"before {what}, a task with a selector did not start")
    tasks.append(h.where.options(max_retries=0, label_selector=SELECTOR).remote())
    h.expect(h.outcome(lambda: tasks[1], 0.5).kind == "waiting", "a task ran without a CPU")

    began = time.monotonic()
    fault()
    group = placement_group([{"slot": 1}])
    h.expect(group.wait(WITHIN), f"after {what}, a new group is {h.state(group)}")
    placed = time.monotonic() - began
    h.result(group.ready(), f"after {what}, a task in a new group", WITHIN)
    used = time.monotonic() - began
    remove_placement_group(group)

    Path(release).touch()
    for task in tasks:
        h.result(task, f"after {what}, a task with a selector", WITHIN)
    h.expect(h.result(counter.add.remote(), "the actor") == count + 1, "the actor restarted")
    heard = h.eventually(lambda: f"counted to {count + 1}." in h.driver_output(), WITHIN)
    h.expect(heard, f"after {what}, the driver no longer gets its workers' output")
    return f"{what}: a group was ready in {placed:.1f} s, and ran a task in {used:.1f} s"


def restart_each() -> None:
    for address in REPLICAS:
        end(address, signal.SIGTERM)
        start(address)
        h.expect(h.eventually(well_leader, WITHIN), f"{address} did not come back")


def case() -> str:
    h.add_node("worker", cpus=2, resources={"slot": 1})
    counter = Counter.options(max_restarts=1).remote()
    first = REPLICAS[0]

    lead_from(first)
    frozen = ride_through("a freeze", counter, lambda: processes[first].send_signal(signal.SIGSTOP))
    processes[first].send_signal(signal.SIGCONT)

    # Clients move on to the next address, which makes them the leader's own.
    lead_from(first)
    end(FORWARDER, signal.SIGKILL)
    killed = ride_through("kill -9", counter, lambda: end(first, signal.SIGKILL))
    start(first)

    h.expect(h.eventually(well_leader, WITHIN), "the killed replica did not come back")
    rolled = ride_through("a rolling restart", counter, restart_each)

    h.expect([node["Alive"] for node in ray.nodes()] == [True, True], "a node was lost")
    freed = h.eventually(lambda: ray.available_resources().get("CPU") == 1, WITHIN)
    h.expect(freed, f"only {ray.available_resources()} is free")
    log = Path("raysched.log").read_text()
    h.expect(SECRET not in log and os.environ["RAY_AUTH_TOKEN"] not in log, "a secret is logged")
    return "; ".join([frozen, killed, rolled])


if __name__ == "__main__":
    with open(Path.home() / "hosts", "a") as hosts:  # with-ray has mounted it on /etc/hosts
        for address in [FORWARDER, *REPLICAS]:
            print(address.split(":")[0], NAME, file=hosts)
            start(address)
    os.environ["RAY_ADDRESS"] = f"{NAME}:6379"
    h.eventually(well_leader, WITHIN)
    h.main(case, job_env={"SECRET": SECRET})
