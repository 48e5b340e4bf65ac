"""Plays every situation on one cluster, and writes what it saw to the file $OBSERVATIONS."""

import json
import os
import traceback
from collections.abc import Iterator
from pathlib import Path

import harness as h
import situations_actors  # noqa: F401
import situations_groups  # noqa: F401
import situations_nodes  # noqa: F401
from observing import situations


def flattened(path: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from flattened(f"{path}/{key}", inner)
    elif value:
        yield path, value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def case() -> str:
    h.add_node("a", cpus=4, gpus=1, resources={"a": 2})
    h.add_node("b", cpus=4, resources={"b": 2})
    seen, stuck = {}, []
    for situation in situations:
        try:
            seen.update(flattened(situation.__name__, situation()))
        except Exception:
            traceback.print_exc()
            stuck.append(situation.__name__)
    Path(os.environ["OBSERVATIONS"]).write_text(json.dumps(seen, indent=1))
    h.expect(not stuck, f"these situations did not reach their end: {', '.join(stuck)}")
    return f"{len(seen)} observations in {len(situations)} situations"


if __name__ == "__main__":
    h.main(case)
