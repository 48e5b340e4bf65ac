"""Twelve trials want two workers each, of six, and two workers die.

The driver takes the trials in turn, and the first has lost a bundle. All room that is left
belongs to trials which the driver cannot get to before that one is done.
"""

import re

import ray
from ray.util import placement_group, remove_placement_group

import harness as h

BUNDLE = {"CPU": 10, "GPU": 1.0}


def case() -> str:
    workers = {f"w{n}": h.add_node(f"w{n}", cpus=10, gpus=1) for n in range(6)}
    trials = [placement_group([BUNDLE] * 2, name=f"trial-{n}") for n in range(12)]
    for n in range(3):
        h.expect(trials[n].wait(h.START_WITHIN), f"trial-{n} fits but is {h.state(trials[n])}")
    h.result(trials[0].ready(), "ready() of trial-0")

    lost = {n: workers[h.bundle_nodes(trials[n])[1]] for n in (0, 2)}
    h.kill_node(*lost.values())
    for n, node in lost.items():
        news = re.compile(rf"trial-{n} lost bundle 1 .* node {node.id[:8]}")
        heard = h.eventually(lambda news=news: news.search(h.driver_output()), h.ERROR_WITHIN)
        h.expect(heard, f"the driver did not hear that trial-{n} lost bundle 1 on {node.name}")

    actors = [
        h.Worker.options(num_cpus=10, num_gpus=1, scheduling_strategy=h.inside(trials[0])).remote()
        for _ in range(2)
    ]
    for actor in actors:
        h.result(actor.where.remote(), "an actor of the damaged trial")
    remove_placement_group(trials[0])

    steps = {
        h.where.options(num_cpus=10, scheduling_strategy=h.inside(trial, 1)).remote(): trial
        for trial in trials[1:]
    }
    while steps:
        done, _ = ray.wait(list(steps), timeout=h.START_WITHIN)
        h.expect(done, f"{len(steps)} trials are stuck: {[h.state(t) for t in steps.values()]}")
        h.result(done[0], "a trial")
        remove_placement_group(steps.pop(done[0]))
    return "the driver heard of both lost bundles, and all twelve trials finished"


if __name__ == "__main__":
    h.main(case)
