"""Actors' lives and deaths, and their names."""

import atexit
import os
import signal
import tempfile
import time
from pathlib import Path

import ray

import harness as h
from observing import actor_row, attempt, get, situation, until


@ray.remote
class Subject:
    def __init__(self, broken=False, farewell=None):
        if broken:
            raise KeyError("the constructor is broken")
        if farewell:
            atexit.register(Path(farewell).touch)
        self.kept = []

    def __repr__(self):
        return "the subject"

    def ping(self):
        return "pong"

    def pid(self):
        return os.getpid()

    def where(self):
        return ray.get_runtime_context().get_node_id()

    def was_restarted(self):
        return ray.get_runtime_context().was_current_actor_reconstructed

    def crash(self):
        os._exit(1)

    def crash_in_first_life(self):
        return self.was_restarted() or self.crash()

    def leave(self):
        ray.actor.exit_actor()

    def linger(self, marker):
        Path(marker).touch()
        time.sleep(600)

    def large(self):
        return bytes(1_000_000)

    def keep(self, make):
        self.kept.append(make())
        return self.kept[-1]


def started(**options):
    actor = Subject.options(**options).remote()
    get(actor.ping.remote())
    return actor


def scratch_file() -> str:
    return os.path.join(tempfile.mkdtemp(dir="."), "marker")


def last_error(actor):
    """What calls to a dead actor raise, once its handle has heard of the death."""

    def final() -> bool:
        seen = attempt(actor.ping.remote)
        return seen != "pong" and seen["raises"] != "ActorUnavailableError"

    until(final, "the actor's death")
    return attempt(actor.ping.remote)


def death(actor, restarts=0):
    return {"row": actor_row(actor, "DEAD", restarts), "call": last_error(actor)}


def lingering(actor) -> ray.ObjectRef:
    marker = os.path.abspath(scratch_file())
    call = actor.linger.remote(marker)
    until(Path(marker).exists, "the call's start")
    return call


@situation
def constructor_raises():
    actor = Subject.options(max_restarts=2).remote(broken=True)
    seen = {"first call": attempt(actor.ping.remote), **death(actor)}
    # These come with the constructor's reply, which races the report of its worker's death.
    for racing in ("start_time", "repr_name", "timestamp"):
        seen["row"].pop(racing, None)
    return seen


@situation
def restarts_run_out():
    actor = started(max_restarts=1, max_task_retries=-1, num_cpus=1, name="retried")
    return {
        "new": actor_row(actor, "ALIVE"),
        "retried call": attempt(actor.crash_in_first_life.remote),
        "restarted": actor_row(actor, "ALIVE", 1),
        "keeps its name": ray.get_actor("retried") == actor,
        "last call": attempt(actor.crash.remote)["raises"],
        **death(actor, 1),
    }


@situation
def kill_both_ways():
    actor = started(max_restarts=-1, max_task_retries=-1)
    ray.kill(actor, no_restart=False)
    seen = {"restarted": actor_row(actor, "ALIVE", 1), "knows": attempt(actor.was_restarted.remote)}
    call = lingering(actor)
    ray.kill(actor)
    return {**seen, "running call": attempt(lambda: call), **death(actor, 1)}


@situation
def kill_with_no_restart_left():
    actor = started()
    ray.kill(actor, no_restart=False)
    return death(actor)


@situation
def kill_before_start():
    pending = Subject.options(resources={"absent": 1}).remote()
    unready = Subject.remote(h.where.options(resources={"absent": 1}).remote())
    seen = {"pending": actor_row(pending, "PENDING_CREATION")}
    seen["unready"] = actor_row(unready, "DEPENDENCIES_UNREADY")
    ray.kill(pending)
    ray.kill(unready)
    return {**seen, "pending killed": death(pending), "unready killed": actor_row(unready, "DEAD")}


@situation
def exit_actor_never_restarts():
    actor = started(max_restarts=-1)
    return {"leaving call": attempt(actor.leave.remote)["raises"], **death(actor)}


@situation
def out_of_scope_runs_exit_handlers():
    farewell = os.path.abspath(scratch_file())
    actor = Subject.options(name="brief").remote(farewell=farewell)
    get(actor.ping.remote())
    actor_id = actor._actor_id
    del actor
    until(Path(farewell).exists, "the exit handler's run")
    row = actor_row(actor_id, "DEAD")
    # Both reports are sent at once, and whichever arrives first gives the reason.
    reason = row["death_cause"]["actor_died_error_context"].pop("reason")
    return {
        "row": row,
        "unneeded": reason in ("OUT_OF_SCOPE", "REF_DELETED"),
        "name": attempt(lambda: ray.get_actor("brief")),
    }


@situation
def many_handles_are_dropped():
    waiting = Subject.options(resources={"absent": 1}, max_restarts=1)
    kept = [waiting.remote() for _ in range(80)]
    # These go out of scope before they are registered, or just after.
    ids = [waiting.remote()._actor_id for _ in range(20)]
    actor_row(kept[-1]._actor_id, "PENDING_CREATION")
    ids += [actor._actor_id for actor in kept]
    del kept
    return {"states": sorted({actor_row(i, "DEAD", reason="REF_DELETED")["state"] for i in ids})}


@situation
def owner_dies():
    owner = started()
    owned = get(owner.keep.remote(lambda: started(max_restarts=-1)))
    detached = get(owner.keep.remote(lambda: started(lifetime="detached", name="orphan")))
    os.kill(get(owner.pid.remote()), signal.SIGKILL)
    seen = {"owner": death(owner), "owned": death(owned), "call": attempt(detached.ping.remote)}
    seen["detached"] = actor_row(detached, "ALIVE")
    ray.kill(detached)
    return seen


@situation
def runtime_env_fails():
    broken = {"runtime_env": {"py_modules": ["gcs://_ray_pkg_absent.zip"]}}
    actor = Subject.options(max_restarts=1, **broken).remote()
    return {"task": attempt(h.where.options(**broken).remote), **death(actor)}


@situation
def pinned_to_no_node():
    nowhere = {"ray.io/node-id": ray.NodeID.from_random().hex()}
    return death(Subject.options(label_selector=nowhere).remote())


@situation
def names_and_namespaces():
    def names(**options):
        return sorted(ray.util.list_named_actors(**options), key=str)

    until(lambda: not names(), "the end of earlier named actors")
    first, abroad = started(name="one"), started(name="one", namespace="abroad")
    seen = {
        "taken": attempt(lambda: Subject.options(name="one").remote()),
        "get_if_exists": Subject.options(name="one", get_if_exists=True).remote() == first,
        "abroad": ray.get_actor("one", namespace="abroad") == abroad,
        "unknown": attempt(lambda: ray.get_actor("one", namespace="nowhere")),
        "listed": names(),
        "all listed": names(all_namespaces=True),
    }
    ray.kill(first)
    actor_row(first, "DEAD")
    second = Subject.options(name="one", get_if_exists=True).remote()
    return {**seen, "reused": second != first, "call": attempt(second.ping.remote)}
