"""Nodes that die or are drained."""

import os
import signal

import ray
from ray._raylet import GcsClient
from ray.core.generated.autoscaler_pb2 import DrainNodeReason
from ray.util import remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import harness as h
from observing import actor_entry, actor_row, attempt, get, group_row, node_row, situation, until
from situations_actors import death, started
from situations_groups import reserved

IDLE = DrainNodeReason.DRAIN_NODE_REASON_IDLE_TERMINATION
PREEMPTION = DrainNodeReason.DRAIN_NODE_REASON_PREEMPTION


def on(node: h.Node, soft=True):
    return {"scheduling_strategy": NodeAffinitySchedulingStrategy(node.id, soft=soft)}


def drain(node: h.Node, reason, deadline=0) -> bool:
    gcs = GcsClient(address=ray.get_runtime_context().gcs_address)
    return gcs.drain_node(node.id, reason, "as the test wants", deadline)[0]


@situation
def node_dies():
    node = h.add_node("doomed", cpus=2, resources={"doomed": 1})
    mortal, phoenix = started(**on(node)), started(max_restarts=1, **on(node))
    owned = get(mortal.keep.remote(lambda: started(resources={"a": 0.1})))
    group = reserved([{"a": 1}, {"doomed": 1}])

    maker = started(max_restarts=-1, max_task_retries=-1, **on(node))
    made, maker_id = maker.large.remote(), maker._actor_id
    ray.wait([made], fetch_local=False)
    del maker
    seen = {"alive": node_row(node, True), "maker": actor_row(maker_id, "DEAD")}

    os.killpg(node.process_group, signal.SIGKILL)
    seen |= {
        "dead": node_row(node, False),
        "actor": death(mortal),
        "restarted": actor_row(phoenix, "ALIVE", 1),
        "owned": death(owned),
        "group": group_row(group, "RESCHEDULING"),
        "pinned task": attempt(h.where.options(**on(node, soft=False)).remote),
        "rebuilt": len(get(made)),
        "maker revived": actor_row(maker_id, "DEAD", 1, "OUT_OF_SCOPE"),
    }
    del made
    seen["maker forgotten"] = actor_row(maker_id, "DEAD", 1, "REF_DELETED")

    spare = h.add_node("spare", cpus=1, resources={"doomed": 1})
    seen["group mended"] = group_row(group, "CREATED")
    seen["busy node drains"] = drain(spare, IDLE)
    remove_placement_group(group)
    until(lambda: drain(spare, IDLE), "the idle node's drain")
    return {**seen, "drained": node_row(spare, False), "dead node drains": drain(spare, IDLE)}


@situation
def node_is_preempted():
    node = h.add_node("spot", cpus=2)
    mortal, phoenix = started(**on(node)), started(max_restarts=1, **on(node))
    seen = {
        "bad deadline": attempt(lambda: drain(node, PREEMPTION, -1)),
        "accepted": drain(node, PREEMPTION, deadline=1),
    }
    until(lambda: actor_entry(mortal._actor_id).preempted, "the actor's warning")
    until(ray._private.state.state.get_draining_nodes, "the drain's listing")
    seen |= {
        "draining": ray._private.state.state.get_draining_nodes() == {node.id: 1},
        "warned": actor_row(mortal, "ALIVE"),
        "still serves": attempt(mortal.ping.remote),
        "new actor stays off": get(started(**on(node)).where.remote()) != node.id,
    }
    os.killpg(node.process_group, signal.SIGKILL)
    seen |= {
        "dead": node_row(node, False),
        "actor": death(mortal),
        "restarted": actor_row(phoenix, "ALIVE", 1),
    }
    ray.kill(phoenix, no_restart=False)
    return {**seen, "restart was not spent": actor_row(phoenix, "ALIVE", 2)}
