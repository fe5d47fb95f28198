"""Jobs at a site with several Slurm clusters. That takes a database, so one script here plays Slurm's commands."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

# Each cluster numbers its jobs from 1, and sbatch takes the clusters of a list in turn, from the last.
COMMANDS = """
import json, os, re, signal, sys
from pathlib import Path

program, words, state = Path(sys.argv[0]).name, sys.argv[1:], Path(sys.argv[0]).with_name("jobs.json")
options = dict(re.sub("^-M|^--cluster=", "--clusters=", word).partition("=")[::2] for word in words)
variable = os.environ.get("SLURM_CLUSTERS") or program == "sbatch" and os.environ.get("SBATCH_CLUSTERS")
named = options.get("--clusters", variable)
jobs = json.loads(state.read_text())
clusters = list(jobs) if named == "all" else (named or "home").split(",")
if not set(clusters) <= set(jobs):
    sys.exit(f"No cluster '{named}' known by database.")
if program == "sbatch":
    cluster = clusters[-1 - sum(map(len, jobs.values())) % len(clusters)]
    after = [int(number) for number in options.get("--dependency", "").split(":")[1:]]
    if any(number > len(jobs[cluster]) for number in after):
        sys.exit("Job dependency problem")
    ends = [part.split("-") for part in options.get("--array", "").split(",") if part]
    tasks = [task for pair in ends for task in range(int(pair[0]), int(pair[-1]) + 1)]
    jobs[cluster].append({"name": options["--job-name"], "tasks": tasks or ["N/A"], "after": after})
    print(f"{len(jobs[cluster])};{cluster}" if named else len(jobs[cluster]))
for cluster in clusters:
    if program == "squeue" and "--noheader" not in options:
        print(f"CLUSTER: {cluster}\\n" * bool(named) + "ARRAY_JOB_ID ARRAY_TASK_ID STATE")
    for number, job in enumerate(jobs[cluster], 1):
        if job["name"] == options.get("--name") or str(number) in words:
            for task in job["tasks"] * (program == "squeue"):
                print(number, task, "RUNNING")
            job["tasks"] *= program != "scancel"
state.write_text(json.dumps(jobs))
if program == "sbatch" and os.environ.get("KILL_THE_CALLER"):
    os.kill(os.getppid(), signal.SIGKILL)
"""
SUBMIT = ["submit", "hist", "run.npy", "--range", "0:9", "--shards", 3, "-o", "out.npy"]
PARTS = Path("out.npy.parts")


class Site:
    state = Path("bin/jobs.json")

    def under_way(self):
        """Returns the tasks of each job, or what a merge waits for, by cluster and number."""
        return {
            (cluster, number): job["after"] or job["tasks"]
            for cluster, jobs in json.loads(self.state.read_text()).items()
            for number, job in enumerate(jobs, 1)
            if job["tasks"]
        }

    def fail_a_task(self, cluster):
        jobs = json.loads(self.state.read_text())
        jobs[cluster][0]["tasks"].pop()
        self.state.write_text(json.dumps(jobs))


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("run.npy", np.arange(6 * 4 * 4, dtype="u2").reshape(6, 4, 4))
    Path("bin").mkdir()
    for program in map(Path, ["bin/sbatch", "bin/squeue", "bin/scancel"]):
        program.write_text(f"#!{sys.executable} -IS\n{COMMANDS}")
        program.chmod(0o755)
    Site.state.write_text(json.dumps({"home": [], "near": [], "far": []}))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    return Site()


def states(report):
    return [task["state"] for task in report["tasks"]]


@pytest.mark.parametrize(
    "choice",
    ["--clusters=far", "--cluster=far", "-Mfar", "-M far", "-Mnear,far", "-Mall", "SBATCH_CLUSTERS", "SLURM_CLUSTERS"],
)
def test_a_job_is_followed_to_its_cluster(sluice, site, monkeypatch, choice):
    flags = [f"--sbatch={choice}"] if choice.startswith("-") else []
    if not flags:
        monkeypatch.setenv(choice, "near,far")
    assert [job["cluster"] for job in sluice(*SUBMIT, *flags)["jobs"]] == ["far", "far"]
    (in_work := PARTS / ".sluice-1.partial").touch()
    again = sluice(*SUBMIT, *flags)
    assert states(again) == ["queued"] * 3 and not again["jobs"] and in_work.exists()

    site.fail_a_task("far")
    assert "as job 3 on cluster far." in sluice.run(*SUBMIT, *flags).stdout
    assert site.under_way() == {("far", 1): [0, 1], ("far", 3): [2], ("far", 4): [1, 3]}

    advice = sluice.fails(*SUBMIT, *flags, "--bins", 7).split("end it with:")[1]
    subprocess.run(shlex.split(advice), check=True)
    assert not site.under_way()


@pytest.mark.parametrize(("first", "cluster"), [([], "home"), (["--sbatch=-Mfar"], "far")])
def test_a_job_moves_only_when_it_has_ended(sluice, site, monkeypatch, first, cluster):
    sluice(*SUBMIT, *first)
    site.fail_a_task(cluster)
    assert states(sluice(*SUBMIT)) == ["queued", "queued", "new"]
    assert {on for on, _ in site.under_way()} == {cluster}

    with monkeypatch.context() as patch:
        patch.setenv("SLURM_CLUSTERS", "near")
        assert states(sluice(*SUBMIT)) == ["queued"] * 3
        site.fail_a_task(cluster)
        problem, advice = sluice.fails(*SUBMIT).split("end it with:")
    assert "cannot go to cluster near" in problem
    subprocess.run(shlex.split(advice), check=True)
    sluice(*SUBMIT, "--sbatch=-Mnear")
    assert site.under_way() == {("near", 1): [0, 1, 2], ("near", 2): [1]}


def test_a_call_that_is_killed_loses_no_job(sluice, site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("KILL_THE_CALLER", "1")
        assert sluice.run(*SUBMIT, "--sbatch=-Mall").returncode < 0
    assert states(sluice(*SUBMIT)) == ["queued"] * 3
    assert site.under_way() == {("far", 1): [0, 1, 2], ("far", 2): [1]}


@pytest.mark.parametrize("first", [[], ["--sbatch=-Mfar"]])
def test_a_folder_that_names_no_cluster(sluice, site, first):
    sluice(*SUBMIT, *first)
    (PARTS / "cluster.txt").unlink()
    assert states(sluice(*SUBMIT, "--sbatch=-Mnear,far")) == ["queued"] * 3


def test_an_unknown_cluster(sluice, site):
    assert "No cluster 'fra'" in sluice.fails(*SUBMIT, "--sbatch=-Mfra")
    assert states(sluice(*SUBMIT, "--sbatch=-Mfar")) == ["new"] * 3
    (in_work := PARTS / ".sluice-1.partial").touch()
    site.state.write_text(json.dumps({"home": []}))
    assert "cluster.txt" in sluice.fails(*SUBMIT) and in_work.exists()
