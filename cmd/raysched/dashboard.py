"""Runs `ray start --head` for a cluster whose GCS is running already.

Arguments: the GCS's address, then flags of `ray start`.
"""

import sys
from typing import Any

from ray._private import services
from ray._private.node import Node
from ray._raylet import GcsClient
from ray.dashboard.subprocesses.module import SubprocessModule
from ray.dashboard.utils import DashboardHeadModule, get_all_modules
from ray.experimental.internal_kv import _initialize_internal_kv
from ray.scripts.scripts import main

address, *flags = sys.argv[1:]
gcs = GcsClient(address=address)
start_monitor, start_api_server = Node.start_monitor, Node.start_api_server
start_ray_process = services.start_ray_process
# This takes seconds, which Ray Client's server would not wait once it has started.
modules = get_all_modules(DashboardHeadModule) + get_all_modules(SubprocessModule)


def join_gcs(node: Any) -> None:
    node._gcs_address, node._gcs_client, node.cluster_id = address, gcs, gcs.cluster_id
    _initialize_internal_kv(gcs)
    node.check_version_info()


def start_autoscaler(node: Any) -> None:
    """Without a config, a monitor would only serve `ray status`, which needs none here."""
    if node._ray_params.autoscaling_config:
        start_monitor(node)


def start_dashboard(node: Any, *, include_dashboard: bool, raise_on_failure: bool) -> None:
    """Asked for none, Ray would still start one, for its usage stats."""
    if include_dashboard:
        start_api_server(node, include_dashboard=True, raise_on_failure=raise_on_failure)


def start_process(command: list[str], process_type: str, *more: Any, **options: Any) -> Any:
    """Leaves out the module that asks cloud metadata addresses, even with usage stats off."""
    if process_type == "dashboard":
        names = {module.__name__ for module in modules} - {"UsageStatsHead"}
        command = [*command, "--modules-to-load=" + ",".join(sorted(names))]
    return start_ray_process(command, process_type, *more, **options)


Node.check_persisted_session_name = lambda node: gcs.internal_kv_get(b"session_name", b"session")
Node.start_gcs_server = join_gcs
Node._write_cluster_info_to_kv = lambda node: None
Node.start_monitor, Node.start_api_server = start_autoscaler, start_dashboard
services.start_ray_process = start_process

temp_dir = gcs.internal_kv_get(b"temp_dir", b"session").decode()
defaults = ["--num-cpus=0", "--num-gpus=0", "--include-dashboard=true"]
fixed = ["--head", "--block", "--port=0", "--disable-usage-stats", f"--temp-dir={temp_dir}"]
sys.argv = ["ray", "start", *defaults, *flags, *fixed]
sys.exit(main())
