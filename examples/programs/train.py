"""Ray Train with eight GPU workers, on a machine that has no GPU.

raysched run --cluster examples/programs/gpus.yaml -- python examples/programs/train.py
"""

import os
import tempfile

import ray
import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer


def train_loop() -> None:
    rank = ray.train.get_context().get_world_rank()
    print(f"rank {rank} has GPU {ray.get_gpu_ids()} of {os.environ['CUDA_VISIBLE_DEVICES']}")
    for epoch in range(3):
        ray.train.report({"loss": 1 / (epoch + 1)})


ray.init()
with tempfile.TemporaryDirectory() as storage:
    DataParallelTrainer(
        train_loop,
        scaling_config=ray.train.ScalingConfig(num_workers=8, use_gpu=True),
        run_config=ray.train.RunConfig(storage_path=storage),
    ).fit()
print("training finished")
