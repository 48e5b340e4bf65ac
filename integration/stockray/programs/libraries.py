"""Small programs on Ray's libraries. Each is a check."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import ray
from ray import serve, train, tune
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

import harness as h
from planes import PATIENCE, until


def data_maps_with_tasks_and_actors():
    class Square:
        def __call__(self, batch):
            return {"value": batch["id"] ** 2}

    odd = ray.data.range(1000, override_num_blocks=4).filter(lambda row: row["id"] % 2)
    squares = odd.map_batches(Square, compute=ray.data.ActorPoolStrategy(size=1), num_cpus=1)
    total = sum(row["value"] for row in squares.random_shuffle().take_all())
    h.expect(total == sum(n * n for n in range(1, 1000, 2)), f"the squares add up to {total}")


def tune_queues_trials_for_one_gpu():
    def trial(config):
        tune.report({"loss": abs(config["x"] - 2), "gpus": len(ray.get_gpu_ids())})

    results = tune.Tuner(
        tune.with_resources(trial, {"cpu": 1, "gpu": 1}),
        param_space={"x": tune.grid_search([1, 2, 3])},
        run_config=tune.RunConfig(storage_path=os.path.abspath("tune"), verbose=0),
    ).fit()
    h.expect([r.metrics["gpus"] for r in results] == [1, 1, 1], f"trials failed: {results.errors}")
    h.expect(results.get_best_result("loss", "min").config == {"x": 2}, "the wrong trial won")


def train_resumes_after_a_worker_dies():
    scratch = os.path.abspath("checkpoint")
    os.mkdir(scratch)

    def loop():
        resumed = train.get_checkpoint() is not None
        context = train.get_context()
        first = context.get_world_rank() == 0
        checkpoint = train.Checkpoint.from_directory(scratch) if first else None
        train.report({"resumed": resumed, "workers": context.get_world_size()}, checkpoint)
        if not resumed:
            train.get_all_reported_checkpoints()  # waits until it is saved
            if first:
                os._exit(1)

    result = DataParallelTrainer(
        loop,
        scaling_config=train.ScalingConfig(num_workers=2),
        run_config=train.RunConfig(
            storage_path=os.path.abspath("train"),
            failure_config=train.FailureConfig(max_failures=1),
        ),
    ).fit()
    h.expect(result.metrics == {"resumed": True, "workers": 2}, f"it ended with {result.metrics}")


def _greeter(version: str):
    @serve.deployment(num_replicas=2, health_check_period_s=1, graceful_shutdown_wait_loop_s=0.5)
    class Greeter:
        def __call__(self, request):
            return f"{version} {os.getpid()}"

    return Greeter.bind()


def _ask() -> tuple[str, int]:
    with urlopen("http://127.0.0.1:8000/", timeout=PATIENCE) as response:
        version, pid = response.read().decode().split()
    return version, int(pid)


def serve_updates_without_dropping_a_request():
    serve.start(proxy_location="HeadOnly")
    serve.run(_greeter("old"))
    h.expect(_ask()[0] == "old", "the first version does not answer")
    with ThreadPoolExecutor() as pool:
        update = pool.submit(serve.run, _greeter("new"))
        until(lambda: _ask() and update.done(), "the update's end")
        update.result()
    h.expect(_ask()[0] == "new", "the old version still answers")


def serve_replaces_a_dead_replica():
    _, victim = _ask()
    os.kill(victim, signal.SIGKILL)
    pids = set()

    def two_others_answer() -> bool:
        try:
            pids.add(_ask()[1])
        except OSError:  # a request may reach the dead replica before its death is known
            return False
        return len(pids - {victim}) == 2

    until(two_others_answer, "the replica's replacement")
    serve.shutdown()


CHECKS = [
    data_maps_with_tasks_and_actors,
    tune_queues_trials_for_one_gpu,
    train_resumes_after_a_worker_dies,
    serve_updates_without_dropping_a_request,
    serve_replaces_a_dead_replica,
]
