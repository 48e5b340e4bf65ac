"""A Ray Tune sweep of six trials, of which the cluster holds four at a time.

raysched run --cluster examples/programs/gpus.yaml -- python examples/programs/sweep.py
"""

import tempfile

import ray
from ray import tune


def trial(config: dict[str, float]) -> dict[str, float]:
    return {"loss": (config["rate"] - 0.3) ** 2, "gpus": len(ray.get_gpu_ids())}


ray.init(address="auto")
with tempfile.TemporaryDirectory() as storage:
    results = tune.Tuner(
        tune.with_resources(trial, {"cpu": 4, "gpu": 2}),
        param_space={"rate": tune.grid_search([0.1, 0.2, 0.3, 0.4, 0.5, 0.6])},
        run_config=tune.RunConfig(storage_path=storage, verbose=0),
    ).fit()
    best = results.get_best_result("loss", "min")
print(f"{results.num_terminated} trials finished; the best rate is {best.config['rate']}")
