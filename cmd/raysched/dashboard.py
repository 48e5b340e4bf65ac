"""Runs `ray start --head` for a cluster whose GCS is running already.

Arguments: the GCS's address, then flags of `ray start`.
"""

import logging
import sys
from typing import Any

from ray._private import services
from ray._private.node import Node
from ray._raylet import GcsClient
from ray.experimental.internal_kv import _initialize_internal_kv
from ray.scripts.scripts import main

address, *flags = sys.argv[1:]
gcs = GcsClient(address=address)
start_node_processes, start_ray_process = Node.start_ray_processes, services.start_ray_process


def start_head_processes(node: Any) -> None:
    """Joins the GCS. Ray would start a monitor and a dashboard even if neither were wanted."""
    node._gcs_address, node._gcs_client, node.cluster_id = address, gcs, gcs.cluster_id
    _initialize_internal_kv(gcs)
    node.check_version_info()
    if node._ray_params.autoscaling_config and not node._ray_params.no_monitor:
        node.start_monitor()
    if node._ray_params.include_dashboard:
        node.start_api_server(include_dashboard=True, raise_on_failure=True)


def start_ray_processes(node: Any) -> None:
    """Ray Client's server comes last, as it gives up on a node that is slow to start."""
    start_node_processes(node)
    if node._ray_params.ray_client_server_port:
        node.start_ray_client_server()


def dashboard_modules() -> set[str]:
    """All but the one that asks cloud metadata addresses, even with usage stats off."""
    from ray.dashboard import utils
    from ray.dashboard.subprocesses.module import SubprocessModule

    utils.logger.setLevel(logging.WARNING)
    kinds = (utils.DashboardHeadModule, SubprocessModule)
    return {m.__name__ for kind in kinds for m in utils.get_all_modules(kind)} - {"UsageStatsHead"}


def start_process(command: list[str], process_type: str, *more: Any, **options: Any) -> Any:
    if process_type == "dashboard":
        command = [*command, "--modules-to-load=" + ",".join(sorted(dashboard_modules()))]
    return start_ray_process(command, process_type, *more, **options)


Node.check_persisted_session_name = lambda node: gcs.internal_kv_get(b"session_name", b"session")
Node.start_head_processes, Node.start_ray_processes = start_head_processes, start_ray_processes
services.start_ray_process = start_process

temp_dir = gcs.internal_kv_get(b"temp_dir", b"session").decode()
defaults = ["--num-cpus=0", "--num-gpus=0", "--include-dashboard=true"]
# Jobs need this node's agent, and a worker on this machine may have taken its usual port.
defaults.append("--dashboard-agent-listen-port=0")
fixed = ["--head", "--block", "--port=0", "--disable-usage-stats", f"--temp-dir={temp_dir}"]
sys.argv = ["ray", "start", *defaults, *flags, *fixed]
sys.exit(main())
