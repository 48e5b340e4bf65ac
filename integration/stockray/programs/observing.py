"""Turns what Ray's API returns into values that are equal from one cluster to the next."""

import re
from collections.abc import Callable
from typing import Any

import ray
from google.protobuf.json_format import MessageToDict
from ray.core.generated import gcs_pb2
from ray.util import placement_group_table

import harness as h

PATIENCE = 60

# What users' code and Ray's own tests look for in an exception's text.
PHRASES = [
    "`ray.kill`",
    "all references to the actor were removed",
    "its owner has died",
    "its node has died",
    "its worker process has died",
    "Worker exit type: SYSTEM_ERROR",
    "Worker exit type: INTENDED_USER_EXIT",
    "placement group was removed",
    "runtime env failed to be created",
    "error raised in its creation task",
    "The actor never ran",
    "was terminated unexpectedly",
    "was preempted",
    "is already taken",
    "already exists",
    "Failed to look up",
    "health check failed",
    "as the test wants",
]

situations: list[Callable[[], dict[str, Any]]] = []


def situation(function):
    situations.append(function)
    return function


def attempt(action: Callable[[], Any]) -> Any:
    """The value of an action, fetched if it is a reference, or what it raised."""
    try:
        value = action()
        return get(value) if isinstance(value, ray.ObjectRef) else value
    except ray.exceptions.GetTimeoutError:
        raise
    except Exception as error:
        flags = [f for f in ("preempted", "actor_init_failed") if getattr(error, f, False)]
        return {"raises": type(error).__name__, "flags": flags, "says": phrases(str(error))}


def get(ref: ray.ObjectRef) -> Any:
    return ray.get(ref, timeout=PATIENCE)


def phrases(text: str) -> list[str]:
    return [phrase for phrase in PHRASES if phrase in text]


def until(holds: Callable[[], object], what: str) -> None:
    h.expect(h.eventually(holds, PATIENCE), f"{what} did not happen")


def tables():
    """The source of `ray list`, which needs no dashboard."""
    return ray._private.state.state._connect_and_get_accessor()


def actor_entry(actor_id: ray.ActorID) -> gcs_pb2.ActorTableData:
    return gcs_pb2.ActorTableData.FromString(tables().get_actor_info(actor_id) or b"")


def actor_row(actor, state: str, restarts: int = 0, reason: str = "") -> dict[str, Any]:
    """The table's entry for a handle or an id, once it has reached a state."""
    actor_id = actor if isinstance(actor, ray.ActorID) else actor._actor_id

    def reached() -> bool:
        entry = actor_entry(actor_id)
        died = entry.death_cause.actor_died_error_context
        return (
            entry.actor_id
            and entry.ActorState.Name(entry.state) == state
            and entry.num_restarts >= restarts
            and reason in ("", died.Reason.Name(died.reason))
        )

    until(reached, f"the actor's being {state} {reason} after {restarts} restarts")
    return steady(MessageToDict(actor_entry(actor_id), preserving_proto_field_name=True))


def group_row(group, state: str) -> dict[str, Any]:
    until(lambda: h.state(group) == state, f"the group's being {state}")
    row = placement_group_table(group)
    row["bundles_to_node_id"] = h.bundle_nodes(group)
    # While a group waits, stock Ray's scheduling state changes with each retry.
    row["stats"] = row["stats"]["scheduling_state"] if state in ("CREATED", "REMOVED") else None
    return steady(row)


def node_row(node: h.Node, alive: bool) -> dict[str, Any]:
    def row() -> dict[str, Any]:
        return next(n for n in ray.nodes() if n["NodeID"] == node.id)

    until(lambda: row()["Alive"] == alive, f"a change in node {node.name}")
    return steady(row())


_VARIES = re.compile(
    r"(^|[-_])(id|pid|port|time|timestamp|hash|memory|exception|exception_string)$"
    r"|(ID|Port|SocketName)$"
)
_GROUP_ID = re.compile(r"[0-9a-f]{36}")
_NIL = re.compile(r"/+(w==|8=)?")


def steady(value: Any, key: str = "") -> Any:
    """Keeps of ids, times and prose only whether they are there, or their phrases."""
    if isinstance(value, dict):
        return {_GROUP_ID.sub("ID", str(k)): steady(v, str(k)) for k, v in value.items()}
    if isinstance(value, list):
        steadied = [steady(v) for v in value]
        return sorted(steadied, key=str) if key == "resource_mapping" else steadied
    if key.lower().endswith("message"):
        return phrases(value or "")
    if _VARIES.search(key):
        return "set" if value and not _NIL.fullmatch(str(value)) else None
    return _GROUP_ID.sub("ID", value) if isinstance(value, str) else value
