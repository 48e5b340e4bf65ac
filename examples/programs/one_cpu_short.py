"""A trainer reserves every CPU, and then waits for a task that needs one more.

cd examples
raysched run --cluster one-cpu-short.yaml --stuck-after 10s -- python programs/one_cpu_short.py
"""

import ray
from ray.util import placement_group


@ray.remote(num_cpus=1)
def load_data() -> list[int]:
    return [1, 2, 3]


ray.init()
trainer = placement_group([{"CPU": 4}] + 6 * [{"CPU": 4, "GPU": 1}], name="trainer")
ray.get(trainer.ready())
print(ray.get(load_data.remote()))
