"""Makes with-ray's private network look like an ordinary machine, with an address of its own."""

import fcntl
import os
import socket
import struct
import subprocess

ADDRESS = "192.0.2.1"
RAYSCHED = os.environ["RAYSCHED_BINARY"]
RAY = os.environ["RAY_PREFIX"] + "/bin/ray"  # not with-ray's, which stays on loopback
SMALL = ["--num-cpus=1", "--object-store-memory=80000000"]

_SET_ADDRESS = 0x8916
_request = struct.pack("16sH2x4s8x", b"lo:1", socket.AF_INET, socket.inet_aton(ADDRESS))
fcntl.ioctl(socket.socket(), _SET_ADDRESS, _request)
with open(os.path.expanduser("~/hosts"), "w") as hosts:  # with-ray has mounted it over /etc/hosts
    hosts.write(f"127.0.0.1 localhost\n{ADDRESS} {socket.gethostname()}\n")
del os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"]


def says(text, *command, status=0, **environment):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    output = done.stdout + done.stderr
    assert done.returncode == status and text in output, f"{command}: {done.returncode}\n{output}"
