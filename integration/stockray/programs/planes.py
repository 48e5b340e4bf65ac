"""Starts a cluster on raysched, either way, and runs a program's checks against it.

A program is run inside ../bin/with-ray as `python PROGRAM drop-in|standalone`, with
RAYSCHED_BINARY set. It exits 0 if every check passes.
"""

import os
import socket
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from typing import NoReturn

from ray._raylet import GcsClient

import harness as h

ADDRESS = "127.0.0.1:6379"
PATIENCE = 120
RAYSCHED = os.environ["RAYSCHED_BINARY"]
SMALL_NODE = [
    "--object-store-memory=200000000",
    "--min-worker-port=0",
    "--max-worker-port=0",
    "--dashboard-agent-listen-port=0",
]


def until(holds: Callable[[], object], what: str) -> None:
    h.expect(h.eventually(holds, PATIENCE), f"{what} did not happen within {PATIENCE} s")


def output(*command: str) -> str:
    """What a command that must succeed prints."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    h.expect(done.returncode == 0, f"`{' '.join(command)}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def has_head() -> bool:
    return any(node.is_head_node for node in GcsClient(ADDRESS).get_all_node_info().values())


def start(mode: str, head_flags: Sequence[str] = (), daemon_flags: Sequence[str] = ()) -> None:
    """Starts the control plane and a head node. They end with with-ray's process table."""
    os.environ |= {
        "RAY_ADDRESS": ADDRESS,
        "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # silences a tip
        "RAY_DASHBOARD_STARTUP_TIMEOUT_S": str(PATIENCE),
        "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": str(PATIENCE),
        "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": str(PATIENCE),
        "RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S": str(PATIENCE),
        "RAY_enable_worker_prestart": "0",
        "RAY_prestart_worker_first_driver": "0",
    }
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # GPUs here are only numbers
    head_flags = [*SMALL_NODE, *head_flags]
    if mode == "drop-in":
        head = ["ray", "start", "--head", "--num-cpus=0", "--num-gpus=0", *head_flags]
        subprocess.run([RAYSCHED, "run", *daemon_flags, "--", *head], check=True)
    else:
        subprocess.Popen([RAYSCHED, "serve", "--data-dir=data", *daemon_flags])
        until(lambda: listening(6379), "the daemon's start")
        dashboard = subprocess.Popen([RAYSCHED, "dashboard", "--", *head_flags])
        until(lambda: dashboard.poll() is not None or has_head(), "the head node's start")
        h.expect(dashboard.poll() is None, "`raysched dashboard` ended")


def run(checks: Sequence[Callable[[], None]]) -> NoReturn:
    """Stops at the first failure, as each check leaves the cluster ready for the next."""
    status = 0
    try:
        for check in checks:
            began = time.monotonic()
            check()
            print(f"PASSED: {check.__name__} in {time.monotonic() - began:.0f} s", flush=True)
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
