"""Ray's own tools, on a cluster with a node called "worker". Each is a check."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import ray
from ray.autoscaler.sdk import request_resources
from ray.util import placement_group, remove_placement_group, state

import harness as h
from planes import ADDRESS, PATIENCE, RAYSCHED, output, until

DASHBOARD = "http://127.0.0.1:8265"


def _fetch(path: str) -> str:
    with urlopen(DASHBOARD + path, timeout=PATIENCE) as response:
        return response.read().decode()


def _worker_id() -> str:
    return next(n["NodeID"] for n in ray.nodes() if n["Labels"].get("case-node") == "worker")


def status_shows_usage_and_demand():
    held, waiting = h.reserve("held", [{"GPU": 1}]), placement_group([{"GPU": 1}, {"CPU": 1}])
    task = h.where.options(num_gpus=1).remote()
    request_resources(bundles=[{"CPU": 3}])
    expected = [
        r"0\.0/1\.0 GPU \(0\.0 used of 1\.0 reserved in placement groups\)",
        r"\{'GPU': 1\.0\} \* 1, \{'CPU': 1\.0\} \* 1 \(PACK\): 1\+ pending placement groups",
        r"\{('CPU': 1\.0|'GPU': 1\.0|, ){3}\}: 1\+ pending tasks/actors",
        r"\{'CPU': 3(\.0)?\}: 1 from request_resources",
    ]

    def shows_all() -> bool:
        print(status := output("ray", "status", "-v"))
        return all(re.search(pattern, status) for pattern in expected)

    until(shows_all, "a complete `ray status -v`")
    request_resources(bundles=[])
    remove_placement_group(waiting)
    remove_placement_group(held)
    h.result(task, "the task", PATIENCE)


def list_and_summary_show_work():
    actor = h.Worker.options(name="listed").remote()
    node = h.result(actor.where.remote(), "the actor", PATIENCE)
    alive = ["--filter=state=ALIVE", "--filter=class_name=Worker", "--format=json"]
    rows = json.loads(output("ray", "list", "actors", *alive))
    h.expect([(r["name"], r["node_id"]) for r in rows] == [("listed", node)], f"listed {rows}")

    until(lambda: state.list_tasks(filters=[("name", "=", "Worker.where")]), "the task's listing")
    h.expect("Worker.where" in output("ray", "summary", "tasks"), "the summary lacks the task")
    summary = state.summarize_actors()["cluster"]["summary"]
    h.expect(summary["Worker"]["state_counts"] == {"ALIVE": 1}, f"summarized {summary}")

    heads = sorted(n.is_head_node for n in state.list_nodes())
    h.expect(heads == [False, True], f"the nodes that are heads: {heads}")
    h.expect(len(state.list_placement_groups(limit=1)) == 1, "the limit on groups is ignored")
    pid = ray.get(actor.pid.remote())
    h.expect(state.list_workers(filters=[("pid", "=", pid)]), "the actor's worker is not listed")
    h.expect([j.status for j in state.list_jobs()] == ["RUNNING"], "this job is not listed")


def dashboard_shows_the_cluster():
    h.expect("<title>Ray Dashboard</title>" in _fetch("/"), "the page is not served")
    until(lambda: _worker_id() in _fetch("/nodes?view=summary"), "the node's showing")
    until(lambda: '"listed"' in _fetch("/logical/actors"), "the actor's showing")
    h.expect(_fetch("/api/gcs_healthz") == "success", "the GCS is called unhealthy")
    until(lambda: "GPU" in _fetch("/api/cluster_status?format=1"), "the status's showing")


JOB = """
import ray

@ray.remote(num_gpus=1)
def read():
    return open("greeting.txt").read()

print(ray.get(read.remote()))
"""


def job_runs_in_its_working_directory():
    Path("job").mkdir()
    Path("job/job.py").write_text(JOB)
    Path("job/greeting.txt").write_text("hello from the working directory")
    submit = ["ray", "job", "submit", f"--address={DASHBOARD}", "--submission-id=greeter"]
    said = output(*submit, "--working-dir=job", "--", "python", "job.py")
    h.expect("hello from the working directory" in said, f"the job said: {said}")
    job = state.get_job("greeter")
    h.expect(job.status == "SUCCEEDED" and job.driver_info, f"the job is listed as {job}")


CLIENT = """
import ray

ray.init("ray://127.0.0.1:10001")
group = ray.util.placement_group([{"CPU": 1}])
square = ray.remote(lambda n: n * n).options(placement_group=group)
print("squared:", ray.get(square.remote(7)))
"""


def client_runs_work():
    h.expect("squared: 49" in output(sys.executable, "-c", CLIENT), "the client got no answer")


def drain_node_retires_a_node():
    node = _worker_id()
    why = ["--reason=DRAIN_NODE_REASON_PREEMPTION", "--reason-message=maintenance"]
    output("ray", "drain-node", f"--address={ADDRESS}", f"--node-id={node}", *why)
    until(lambda: state.get_node(node).state == "DEAD", "the node's end")
    message = state.get_node(node).state_message
    h.expect("maintenance" in message, f"the node ended with {message!r}")


def second_dashboard_is_refused():
    second = subprocess.run([RAYSCHED, "dashboard"], capture_output=True, text=True)
    h.expect(second.returncode == 2 and "head node already" in second.stderr, second.stderr)


def dashboard_lacks_the_module_that_probes_clouds():
    log = Path(os.environ["RAY_TMPDIR"], "ray/session_latest/logs/dashboard.log").read_text()
    loaded = re.findall(r"Loading \w+Module: <class '[\w.]+\.(\w+)'>", log)
    h.expect("JobHead" in loaded and "UsageStatsHead" not in loaded, f"it loaded {loaded}")


CHECKS = [
    status_shows_usage_and_demand,
    list_and_summary_show_work,
    dashboard_shows_the_cluster,
    job_runs_in_its_working_directory,
    second_dashboard_is_refused,
]
