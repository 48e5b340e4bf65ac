"""Has Ray start raysched in place of gcs_server.

`raysched run` puts this file's folder first on PYTHONPATH, so every Python that the
command starts runs it. It imports nothing of Ray until the program does.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # importing typing would slow every worker's start
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

_COMMAND_VARIABLE = "RAYSCHED_GCS_SERVER"  # a JSON list: the program, then its arguments
_READY = "ready\n"


def _named_gcs_server(program: str, flags: Sequence[str]) -> str:
    """Returns `program` under the name by which `ray stop` looks for it."""
    import shutil

    log_dir = next(flag for flag in flags if flag.startswith("--log_dir=")).partition("=")[2]
    folder = os.path.join(os.path.dirname(log_dir), "raysched")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    path = os.path.join(folder, "gcs_server")
    if not os.path.exists(path):
        # Only Linux names a process after the link that it was started by.
        (os.symlink if sys.platform == "linux" else shutil.copy)(program, path)
    return path


def _start_raysched(start: Callable[..., Any], flags: Sequence[str], **options: Any) -> Any:
    """Waits until raysched listens. Until then it talks to the user on its output."""
    import json

    program, *arguments = json.loads(os.environ[_COMMAND_VARIABLE])
    release = f"--ray-release={sys.modules['ray'].__version__}"
    command = [_named_gcs_server(program, flags), *arguments, release, *flags]
    reading, writing = os.pipe()
    with open(reading, encoding="utf-8", errors="replace") as output:
        with open(writing, "w") as options["stdout_file"]:
            started = start(command, "gcs_server", **options)
        said = output.read()
    if not said.endswith(_READY):
        status = started.process.wait()
        raise RuntimeError(said.strip() or f"raysched ended with status {status}")
    sys.stderr.write(said[: -len(_READY)])
    return started


def _share_node_types(flags: Sequence[str]) -> None:
    """Tells raysched what the autoscaler can launch. The rest of its config may be secret."""
    import json

    import yaml
    from ray.experimental.internal_kv import _internal_kv_put

    def only(mapping: Any, *keys: str) -> dict[str, Any]:
        return {key: mapping[key] for key in keys if key in mapping}

    path = next((f.partition("=")[2] for f in flags if f.startswith("--autoscaling-config=")), "")
    try:
        with open(os.path.expanduser(path), "rb") as file:
            config = yaml.safe_load(file)
        shared = only(config, "head_node_type", "max_workers")
        shared["available_node_types"] = {
            name: only(spec, "resources", "labels", "max_workers")
            for name, spec in config["available_node_types"].items()
        }
    except (OSError, yaml.YAMLError, LookupError, TypeError, AttributeError):
        shared = {}  # there is no config, or the autoscaler will say what is wrong with it
    _internal_kv_put(b"autoscaling_config", json.dumps(shared), namespace=b"raysched")


def _patch(services: Any) -> None:
    stock = services.start_ray_process

    def start_ray_process(command: list[str], process_type: str, *more: Any, **options: Any) -> Any:
        if process_type == "gcs_server" and _COMMAND_VARIABLE in os.environ:
            return _start_raysched(stock, command[1:], **options)
        if process_type == "monitor" and _COMMAND_VARIABLE in os.environ:
            _share_node_types(command)
        return stock(command, process_type, *more, **options)

    services.start_ray_process = start_ray_process


class _Finder:
    """Patches the module that starts Ray's processes, as soon as it is loaded."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != "ray._private.services":
            return None
        sys.meta_path.remove(self)
        from importlib.util import find_spec

        spec = find_spec(name)
        if spec is not None:
            loader: Any = spec.loader
            load = loader.exec_module

            def load_and_patch(module: Any) -> None:
                load(module)
                if module.__name__ == name:
                    _patch(module)

            loader.exec_module = load_and_patch
        return spec


def _run_shadowed() -> None:
    """Runs the sitecustomize that Python would have found but for this one."""
    folders = [os.path.realpath(folder) for folder in sys.path]
    own = os.path.realpath(os.path.dirname(__file__))
    later = [folder for folder in folders[folders.index(own) :] if folder != own]
    spec = PathFinder.find_spec("sitecustomize", later)
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


sys.meta_path.insert(0, _Finder())
_run_shadowed()
