"""Placement groups, and what outlives a job."""

import subprocess
import sys

import ray
from ray.core.generated.gcs_pb2 import JobTableData
from ray.util import get_placement_group, placement_group, remove_placement_group

import harness as h
from observing import PATIENCE, actor_row, attempt, get, group_row, situation, steady, tables, until
from situations_actors import Subject, death, lingering, started

ON_A, ON_B = {"CPU": 1, "a": 1}, {"CPU": 1, "b": 1}


def reserved(bundles, **options):
    group = placement_group(bundles, **options)
    h.expect(group.wait(PATIENCE), "a group that fits was not placed")
    return group


def group_resources(group):
    def listed():
        return {k: v for k, v in ray.cluster_resources().items() if group.id.hex() in k}

    everywhere = 1000 * group.bundle_count
    until(lambda: listed().get(f"bundle_group_{group.id.hex()}") == everywhere, "the listing")
    return steady(listed())


@situation
def strategies():
    seen = {}
    for strategy, bundles in {
        "PACK": [ON_A, ON_B],
        "SPREAD": [ON_B, ON_B],
        "STRICT_PACK": [{"CPU": 1}, ON_A],
        "STRICT_SPREAD": [ON_A, {"CPU": 1}],
    }.items():
        group = reserved(bundles, strategy=strategy)
        seen[strategy] = {"row": group_row(group, "CREATED"), "resources": group_resources(group)}
        remove_placement_group(group)
    return seen


@situation
def work_in_bundles():
    selectors = [{"case-node": "b"}, {"case-node": "!b"}]
    group = reserved([{"CPU": 1}, {"CPU": 1, "GPU": 1}], bundle_label_selector=selectors)
    actor = started(num_cpus=0.5, num_gpus=0.5, scheduling_strategy=h.inside(group, 1))
    seen = {
        "ready": get(group.ready()).id == group.id,
        "task": h.node_name(get(h.where.options(scheduling_strategy=h.inside(group, 0)).remote())),
        "actor": actor_row(actor, "ALIVE"),
        "devices": get(actor.keep.remote(ray.get_gpu_ids)),
        "too large": attempt(h.where.options(num_cpus=2, placement_group=group).remote),
    }
    call = lingering(actor)
    remove_placement_group(group)
    return {
        **seen,
        "running call": attempt(lambda: call)["raises"],
        "evicted": death(actor),
        "removed": group_row(group, "REMOVED"),
        "wait": attempt(lambda: group.wait(1)),
        "removed again": attempt(lambda: remove_placement_group(group)),
    }


@situation
def group_waits_its_turn():
    first, second = reserved([{"b": 2}]), placement_group([{"b": 2}])
    seen = {"wait": second.wait(1), "waiting": group_row(second, "PENDING")}
    remove_placement_group(first)
    seen["placed"] = group_row(second, "CREATED")
    remove_placement_group(second)
    return seen


@situation
def group_fits_no_node():
    group = placement_group([{"absent": 1}])
    actor = Subject.options(num_cpus=0, scheduling_strategy=h.inside(group)).remote()
    seen = {"wait": group.wait(1), "row": group_row(group, "PENDING")}
    seen["actor"] = actor_row(actor, "PENDING_CREATION")["state"]
    remove_placement_group(group)
    seen["removed"] = group_row(group, "REMOVED")
    ray.kill(actor)
    return seen


@situation
def named_groups():
    group = reserved([ON_A], name="one")
    seen = {
        "found": get_placement_group("one").id == group.id,
        "taken": attempt(lambda: placement_group([ON_A], name="one")),
        "unknown": attempt(lambda: get_placement_group("other")),
    }
    remove_placement_group(group)
    seen["freed"] = attempt(lambda: get_placement_group("one"))
    remove_placement_group(reserved([ON_A], name="one"))
    return seen


@situation
def groups_and_their_creators():
    ordinary, detached = started(), started(lifetime="detached", name="creator")
    groups = [get(a.keep.remote(lambda: reserved([{"a": 0.5}]))) for a in (ordinary, detached)]
    for actor in (ordinary, detached):
        ray.kill(actor)
        actor_row(actor, "DEAD")
    seen = {"detached": group_row(groups[1], "REMOVED"), "plain": group_row(groups[0], "CREATED")}
    remove_placement_group(groups[0])
    return seen


JOB = """
import ray
from situations_actors import started
from situations_groups import reserved

ray.init(namespace="cases")
kept = [started(name="mortal"), started(name="lasting", lifetime="detached")]
reserved([{"a": 1}], name="mortal")
reserved([{"a": 1}], name="lasting", lifetime="detached")
print("\\nready", flush=True)
input()
"""


def jobs() -> list[JobTableData]:
    return sorted(map(JobTableData.FromString, tables().get_job_table()), key=lambda j: j.job_id)


@situation
def job_ends():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", JOB], **pipes) as job:
        h.expect("ready\n" in job.stdout, "the second job did not start")
        actors = {name: ray.get_actor(name) for name in ("mortal", "lasting")}
        groups = {name: get_placement_group(name) for name in actors}
        job.communicate("\n")
    seen = {
        "group": group_row(groups["mortal"], "REMOVED"),
        "detached group": group_row(groups["lasting"], "CREATED"),
        "actor": actor_row(actors["mortal"], "DEAD")["state"],
        "detached actor": attempt(actors["lasting"].ping.remote),
    }
    ray.kill(actors["lasting"])
    remove_placement_group(groups["lasting"])
    until(lambda: all(job.HasField("is_running_tasks") for job in jobs()), "the drivers' answers")
    return {**seen, "jobs": [[j.job_id.hex(), j.is_dead, j.end_time > 0] for j in jobs()]}
