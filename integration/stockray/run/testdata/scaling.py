"""Needs a node that is launched and one that is added, and is busy while other work is blocked."""

import ray

import harness as h

ray.init()
on_spare = {"resources": {"spare": 1}, "num_cpus": 1}
holder = h.Worker.options(**on_spare).remote()
ray.get([holder.pid.remote(), h.where.options(num_gpus=1).remote()])
blocked = h.where.options(**on_spare).remote()


def gpu_node_is_gone():
    ray.get(holder.pid.remote())  # calls are progress, though nothing is scheduled
    return "GPU" not in ray.cluster_resources()


assert h.eventually(gpu_node_is_gone, 120)
assert not h.eventually(lambda: gpu_node_is_gone() and ray.wait([blocked], timeout=0)[0], 13)
ray.kill(holder)
ray.get(blocked)
