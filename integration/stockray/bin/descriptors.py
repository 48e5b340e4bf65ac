"""Writes the installed Ray's protocol to standard output, as a FileDescriptorSet."""

import importlib
import pkgutil
import sys
from pathlib import Path

import ray
import ray.core.generated
from google.protobuf.descriptor_pb2 import FileDescriptorSet


def generated() -> list[bytes]:
    package = ray.core.generated
    names = [m.name for m in pkgutil.iter_modules(package.__path__) if m.name.endswith("_pb2")]
    modules = [importlib.import_module(f"{package.__name__}.{name}") for name in names]
    return [module.DESCRIPTOR.serialized_pb for module in modules]


def embedded(name: bytes) -> bytes:
    """Cuts a file that has no Python module out of the raylet: from its name to its syntax."""
    raylet = (Path(ray.__file__).parent / "core/src/ray/raylet/raylet").read_bytes()
    start = raylet.index(b"\n" + bytes([len(name)]) + name)
    return raylet[start : raylet.index(b"proto3", start) + len(b"proto3")]


protocol = FileDescriptorSet()
for descriptor in [*generated(), embedded(b"src/ray/protobuf/ray_syncer.proto")]:
    protocol.file.add().ParseFromString(descriptor)
sys.stdout.buffer.write(protocol.SerializeToString())
