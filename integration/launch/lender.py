"""Runs the stock raylet that lends its workers to synthetic nodes, and cleans up after a run.

Arguments: the GCS's address, the run's folder and the node's name. It writes Ray's version as a
line, and then the raylet's whereabouts as a line of JSON. When its input ends, which it does
however raysched dies, it kills every process of the run and removes the folder.
"""

import contextlib
import json
import os
import shutil
import sys
import threading
import traceback
from typing import Any, NoReturn, TextIO

import ray  # brings psutil along

# isort: split
import psutil

address, folder, node_name = sys.argv[1:]


def belongs_to_run(process: Any) -> bool:
    with contextlib.suppress(psutil.Error):
        marked = process.environ().get("RAYSCHED_RUN") == folder
        return bool(marked and process.pid != os.getpid() and process.status() != "zombie")
    return False


def processes_of_run() -> set[Any]:
    """Ray's workers overwrite their environment, so they are found by descent."""
    found = set(filter(belongs_to_run, psutil.process_iter()))
    for parent in [psutil.Process(), *found]:
        with contextlib.suppress(psutil.Error):
            found.update(parent.children(recursive=True))
    return found


def end_run() -> NoReturn:
    """Stops each process before killing any, so that none starts another unseen."""
    doomed: set[Any] = set()
    while new := processes_of_run() - doomed:
        doomed |= new
        for process in new:
            with contextlib.suppress(psutil.Error):
                process.suspend()
    for process in doomed:
        with contextlib.suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(psutil.Process().children(), timeout=5)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def await_end() -> None:
    sys.stdin.buffer.read()
    end_run()


def start_node() -> Any:
    """Starts a head node that has no GCS of its own and offers nothing."""
    from ray._private.node import Node
    from ray._private.parameter import RayParams
    from ray._private.resource_and_label_spec import ResourceAndLabelSpec
    from ray._raylet import GcsClient
    from ray.experimental.internal_kv import _initialize_internal_kv

    gcs = GcsClient(address=address)

    def join_gcs(node: Any) -> None:
        node._gcs_address, node._gcs_client, node.cluster_id = address, gcs, gcs.cluster_id
        _initialize_internal_kv(gcs)
        node._write_cluster_info_to_kv()

    Node.start_head_processes = join_gcs
    # On a machine with TPUs, looking for accelerators would also ask a cloud metadata address.
    ResourceAndLabelSpec._get_current_node_accelerator = lambda *_: (None, 0)
    settings = RayParams(
        node_ip_address="127.0.0.1",
        node_name=node_name,
        session_name=gcs.internal_kv_get(b"session_name", b"session").decode(),
        temp_dir=folder,
        num_cpus=0,
        memory=0,
        min_worker_port=0,
        max_worker_port=0,
        dashboard_host="127.0.0.1",
        dashboard_port=0,
    )
    return Node(settings, head=True, shutdown_at_exit=False, spawn_reaper=True)


def serve_state_api(node: Any) -> None:
    """Starts the one module of the dashboard that programs call, Ray Train among them.

    Another, which Ray always loads if left to choose, asks cloud metadata addresses.
    """
    from ray._private import services

    start, start_server = services.start_ray_process, services.start_api_server

    def start_state_only(command: list[str], *more: Any, **options: Any) -> Any:
        return start([*command, "--modules-to-load=StateHead"], *more, **options)

    services.start_ray_process = start_state_only
    # The page is of no use with one module, so drivers get no address to print.
    services.start_api_server = lambda *more, **options: ("", start_server(*more, **options)[1])
    node.start_api_server(include_dashboard=True, raise_on_failure=False)


def lend(raysched: TextIO) -> None:
    print(ray.__version__, file=raysched, flush=True)
    node = start_node()
    found = {"id": node.node_id, "port": node.node_manager_port, "socket": node.raylet_socket_name}
    print(json.dumps(found), file=raysched, flush=True)
    serve_state_api(node)


ending = threading.Thread(target=await_end)
ending.start()
with os.fdopen(os.dup(1), "w") as output:
    os.dup2(2, 1)
    try:
        lend(output)
    except Exception:
        traceback.print_exc()
ending.join()  # on Linux, Ray's processes die with the thread that started them
