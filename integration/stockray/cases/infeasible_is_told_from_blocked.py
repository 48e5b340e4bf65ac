"""On 84 CPUs and 4 GPUs, a group uses every GPU, and the job has asked for early exit.

Work that waits for those GPUs must be called blocked, with the group's name, and kept.
Work that the cluster could never hold must fail with its own name and reason.
"""

import re

from ray.util import placement_group

import harness as h


def case() -> str:
    h.add_node("head", cpus=20)
    h.add_node("worker", cpus=64, gpus=4)
    group = h.reserve("training", [{"CPU": 1, "GPU": 1}] * 4)
    member = h.Worker.options(num_cpus=1, num_gpus=1, scheduling_strategy=h.inside(group))
    workers = [member.remote() for _ in range(4)]
    for worker in workers:
        h.result(worker.where.remote(), "a training worker", within=h.CASE_WITHIN)

    evaluate = h.where.options(num_gpus=1, name="evaluate").remote()
    queued = placement_group([{"GPU": 1}], name="next-trial")
    queued_ready = queued.ready()

    export = h.where.options(num_gpus=8, name="export")
    h.expect_error(
        export.remote, "an 8-GPU task", "task export needs .*no node has more than 4 GPU"
    )
    too_big = placement_group([{"GPU": 1}] * 6, name="too-big")
    h.expect_error(too_big.ready, "a 6-GPU group", "group too-big needs .*2 short")
    h.expect(not too_big.wait(h.CASE_WITHIN), "a failed group is ready")

    blocked = "Blocked: {} needs .* group training \\(this job\\) reserves all 4"
    for work in ("task evaluate", "group next-trial"):
        h.expect_reason(f"{work} waits for the group's GPUs", [blocked.format(work)])
    for ref in (evaluate, queued_ready):
        h.expect(h.outcome(lambda: ref, 0.1).kind == "waiting", "blocked work was failed")
    output = h.driver_output()
    h.expect(
        not re.search(r"(Infeasible|Failed): .*(evaluate|next-trial)", output), "a false alarm"
    )
    h.expect(not re.search(r"(Blocked|Waiting): task pg.ready", output), "ready() is reported")
    with open("plane.log") as log:
        h.expect(re.search("failed infeasible work.*task export", log.read()), "nothing is logged")
    return "the impossible task and group failed by name, and the blocked ones were explained"


if __name__ == "__main__":
    h.main(case, job_env={"RAY_enable_infeasible_task_early_exit": "true"})
