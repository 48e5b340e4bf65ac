"""`raysched serve` with no flags serves Ray on an ordinary machine, and checks versions."""

import subprocess

from host import RAY, RAYSCHED, SMALL, says
from ray._raylet import GcsClient

import harness as h

DRIVER = """
import ray, harness
{}
ray.init(address="0.0.0.0:6379")
ray.get(harness.Worker.remote().pid.remote())
print("ran on", ray.util.get_node_ip_address())
"""

subprocess.Popen([RAYSCHED, "serve"])
says("Ray runtime started", RAY, "start", "--address=0.0.0.0:6379", *SMALL)
says("ran on 127.0.0.1", "python", "-c", DRIVER.format(""))

gcs = GcsClient(address="0.0.0.0:6379")
assert h.eventually(lambda: gcs.internal_kv_get(b"CLUSTER_METADATA", b"cluster") != b"{}", 60)
other_release = DRIVER.format('ray.__version__ = "2.53.0"')
says("Version mismatch", "python", "-c", other_release, status=1)
