"""Twelve trials run in turn, each in a group of two nodes, while nodes die.

The driver never gets to the groups that hold the other nodes until the present trial is whole.

cd examples
raysched run --cluster half-a-group.yaml --kill-node gpu-0@3s -- python programs/half_a_group.py
"""

import time

import ray
from ray.util import placement_group, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy


class Worker:
    def train(self) -> None:
        time.sleep(0.3)


ray.init()
actor = ray.remote(num_cpus=10, num_gpus=1, max_restarts=-1, max_task_retries=-1)(Worker)
bundles = 2 * [{"CPU": 10, "GPU": 1}]
groups = [placement_group(bundles, strategy="PACK", name=f"trial-{n}") for n in range(12)]
for number, group in enumerate(groups):
    ray.get(group.ready())
    inside = [PlacementGroupSchedulingStrategy(group, bundle) for bundle in (0, 1)]
    workers = [actor.options(scheduling_strategy=bundle).remote() for bundle in inside]
    ray.get([worker.train.remote() for worker in workers])
    remove_placement_group(group)
    print(f"trial {number} finished")
