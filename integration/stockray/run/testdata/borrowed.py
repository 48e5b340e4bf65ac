"""What borrowed workers must do as on real nodes. Needs nodes a-0 and a-1 of 2 CPUs and 2 GPUs."""

import os
import time

import psutil
import ray
from ray.util import get_current_placement_group, placement_group, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy
from ray.util.state import get_actor


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def raises(kind, ref):
    try:
        ray.get(ref)
    except kind as error:
        return str(error)
    raise AssertionError(f"no {kind.__name__}")


def await_free():
    eventually(lambda: ray.available_resources().get("CPU") == 4)


@ray.remote(num_cpus=1)
class Holder:
    def pid(self):
        return os.getpid()

    def gpus(self):
        return os.environ["CUDA_VISIBLE_DEVICES"]

    def die(self):
        os._exit(1)


@ray.remote
def gpus():
    return ray.get_gpu_ids(), os.environ["CUDA_VISIBLE_DEVICES"]


@ray.remote(num_cpus=2)
def nest(depth):
    return 1 + ray.get(nest.remote(depth - 1)) if depth else 0


@ray.remote
def group_of(child):
    return ray.get(group_of.remote(False)) if child else get_current_placement_group().id


@ray.remote(max_retries=0)
def linger(path):
    with open(path + "~", "w") as file:
        file.write(str(os.getpid()))
    os.rename(path + "~", path)
    time.sleep(600)


def the_real_node_offers_nothing():
    total = ray.cluster_resources()
    assert (total["CPU"], total["GPU"], total.get("memory")) == (4, 4, None), total


def gpu_ids_are_the_synthetic_nodes():
    assert ray.get(gpus.options(num_gpus=2).remote()) == ([0, 1], "0,1")
    holders = [Holder.options(num_gpus=1).remote() for _ in range(4)]
    assert sorted(ray.get([h.gpus.remote() for h in holders])) == ["0", "0", "1", "1"]


def a_worker_has_one_node_id():
    holder = Holder.remote()
    own = ray.get(holder.__ray_call__.remote(lambda _: ray.get_runtime_context().get_node_id()))
    assert ray._private.state.actors(holder._actor_id.hex())["Address"]["NodeID"] == own


def a_blocked_task_lends_its_cpus():
    assert ray.get(nest.remote(3)) == 3


def a_queued_task_follows_the_room():
    for freed in (0, 1):
        holders = [Holder.options(num_cpus=2).remote() for _ in range(2)]
        ray.get([h.pid.remote() for h in holders])
        task = nest.remote(0)
        assert ray.wait([task], timeout=0.5)[0] == []
        ray.kill(holders[freed])
        ray.get(task)
        del holders


def a_group_captures_children_and_takes_its_workers_along():
    group = placement_group([{"CPU": 2, "GPU": 1}])
    ray.get(group.ready())
    inside = {"scheduling_strategy": PlacementGroupSchedulingStrategy(group, 0, True)}
    actor = Holder.options(num_gpus=1, **inside).remote()
    assert ray.get(actor.gpus.remote()) == "0"
    assert ray.get(group_of.options(**inside).remote(True)) == group.id
    task = linger.options(**inside).remote(os.path.abspath("pid"))
    eventually(lambda: os.path.exists("pid"))
    with open("pid") as file:
        pids = [int(file.read()), ray.get(actor.pid.remote())]
    remove_placement_group(group)
    raises(ray.exceptions.RayError, task)
    eventually(lambda: not any(map(psutil.pid_exists, pids)))


def a_dead_worker_frees_its_room():
    actor = Holder.options(num_cpus=2, max_restarts=1).remote()
    first = ray.get(actor.pid.remote())
    raises(ray.exceptions.RayActorError, actor.die.remote())
    assert ray.get(actor.pid.options(max_task_retries=-1).remote()) != first
    raises(ray.exceptions.RayActorError, actor.die.remote())


def impossible_work_fails_at_once():
    text = raises(ray.exceptions.TaskUnschedulableError, gpus.options(num_gpus=3).remote())
    assert "3 GPU" in text, text


def the_state_api_answers():
    actor = Holder.remote()
    ray.get(actor.pid.remote())
    nodes = {node["NodeID"]: node["NodeName"] for node in ray.nodes()}
    assert nodes[get_actor(actor._actor_id.hex()).node_id] in ("a-0", "a-1")


ray.init()
for check in (
    the_real_node_offers_nothing,
    gpu_ids_are_the_synthetic_nodes,
    a_worker_has_one_node_id,
    a_blocked_task_lends_its_cpus,
    a_queued_task_follows_the_room,
    a_group_captures_children_and_takes_its_workers_along,
    a_dead_worker_frees_its_room,
    impossible_work_fails_at_once,
    the_state_api_answers,
):
    print(check.__name__, flush=True)
    check()
    await_free()
raise SystemExit(7)
