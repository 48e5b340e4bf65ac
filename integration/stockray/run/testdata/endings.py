"""However `raysched run --cluster` is ended, its processes and its folder go too."""

import glob
import os
import signal
import subprocess

import psutil

import harness as h

PROGRAM = """
import os, signal, subprocess, time, ray, harness
ray.init()
signal.signal(signal.SIGINT, lambda *_: os._exit(5))
actor = harness.Worker.options(num_cpus=1).remote()
ray.get(actor.pid.remote())
subprocess.Popen(["sleep", "600"], start_new_session=True)
print("running", flush=True)
time.sleep(600)
"""


def left_behind():
    return set(psutil.pids()) - before or glob.glob(os.environ["RAY_TMPDIR"] + "/run*")


before = set(psutil.pids())
cluster = os.path.join(os.path.dirname(__file__), "two.yaml")
command = [os.environ["RAYSCHED_BINARY"], "run", "--cluster", cluster, "python", "-c", PROGRAM]
for ending, status in ((signal.SIGINT, 5), (signal.SIGKILL, -9)):
    run = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
    assert "running\n" in run.stdout
    run.send_signal(ending)
    assert run.wait() == status, run.returncode
    assert h.eventually(lambda: not left_behind(), 60), left_behind()
