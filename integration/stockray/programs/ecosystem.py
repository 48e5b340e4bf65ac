"""Runs Ray's tools and libraries on one cluster."""

import sys

import ray

import harness as h
import libraries
import planes
import tools

if __name__ == "__main__":
    mode = sys.argv[1]
    planes.start(mode, ["--include-dashboard=true"])
    ray.init()
    h.add_node("worker", cpus=4, gpus=1)
    checks = [*tools.CHECKS, *libraries.CHECKS]
    if mode == "standalone":
        # Under `ray start --head`, Ray Client's server exits if the dashboard is slow to start.
        checks += [tools.client_runs_work, tools.dashboard_lacks_the_module_that_probes_clouds]
    planes.run([*checks, tools.drain_node_retires_a_node])
