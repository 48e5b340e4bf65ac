"""`raysched run` puts raysched in gcs_server's place, or says why it cannot."""

import os
import pathlib

import psutil
from host import RAY, RAYSCHED, SMALL, says

JOB = """
import os, signal, psutil, ray, harness
ray.init(num_cpus=1, include_dashboard=False, _system_config={"task_retry_delay_ms": 123})
(gcs,) = (child for child in psutil.Process().children() if child.name() == "gcs_server")
assert os.path.samefile(gcs.exe(), os.environ["RAYSCHED_BINARY"])
gcs.send_signal(signal.SIGINT)
ray.get(harness.Worker.remote().pid.remote())
with open(ray._private.worker._global_node.get_logs_dir_path() + "/gcs_server.out") as log:
    assert "raysched started" in log.read()
assert ray._private.state.state.get_system_config()["task_retry_delay_ms"] == 123
print("chained:", os.environ["SHADOWED"])
raise SystemExit(3)
"""


def run(text, *command, **options):
    says(text, RAYSCHED, "run", "--", *command, **options)


pathlib.Path("sitecustomize.py").write_text("import os; os.environ['SHADOWED'] = 'yes'")
path = os.getcwd() + ":" + os.environ["PYTHONPATH"]
run("chained: yes", "python", "-c", JOB, status=3, PYTHONPATH=path, RAY_AUTH_MODE="token")

init = "import ray; {}; ray.init()"
run("not with Ray", "python", "-c", init.format('ray.__version__ = "2.9.0"'), status=1)
run("in Redis", "python", "-c", init.format("pass"), status=1, RAY_gcs_storage="redis")

run("only this machine can join", RAY, "start", "--head", "--include-dashboard=false", *SMALL)
says("1 node", RAYSCHED, "status")
says("Stopped all", RAY, "stop", "--force")
assert not [p for p in psutil.process_iter() if p.name() == "gcs_server" and p.status() != "zombie"]
