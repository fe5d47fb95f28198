"""Jobs on a real single-node Slurm, which lives in a network namespace of its own."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import stalled_pipe, wait_for

CONFIGURATION = """
ClusterName=ci
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/ctld.pid
SlurmdPidFile={folder}/d.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MailProg=/bin/true
GresTypes=gpu,lscratch
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=1000 Gres=gpu:a100:1,lscratch:100
PartitionName=ci Nodes=ALL Default=YES State=UP
PartitionName=other Nodes=ALL State=UP
"""
MUNGE_FILES = {"socket": "munge.sock", "key-file": "key", "pid-file": "munge.pid", "seed-file": "seed"}


class Slurm:
    def __init__(self, enter, environment):
        self.enter, self.environment = enter, environment

    def run(self, *args, **options):
        command = [*self.enter, *map(str, args)]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, check=False, **options)

    def __call__(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def queue(self):
        return self("env", "-u", "SQUEUE_PARTITION", "squeue", "--noheader", "--array", "--format=%i").split()

    def drain(self):
        wait_for(lambda: not self.queue())


@pytest.fixture(scope="module")
def slurm():
    if not shutil.which("slurmctld") or subprocess.run(["unshare", "--net", "true"], check=False).returncode:
        assert not os.environ.get("SLUICE_REQUIRE_SLURM"), "this needs Slurm's daemons, and root for a namespace"
        pytest.skip("this needs Slurm's daemons, and root for a namespace")
    with contextlib.ExitStack() as stack:
        # munged wants every folder above its socket open to all, which pytest's are not.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm", dir="/tmp")))
        folder.chmod(0o755)
        (folder / "slurm.conf").write_text(CONFIGURATION.format(host=socket.gethostname().split(".")[0], folder=folder))
        (folder / "gres.conf").write_text("Name=gpu Type=a100 File=/dev/zero\nName=lscratch Count=100\n")
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "key").chmod(0o600)
        # A user's own filter must not hide the queue from submit.
        environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf"), "SQUEUE_PARTITION": "ci"}

        def start(*command):
            daemon = stack.enter_context(subprocess.Popen(command, env=environment))
            stack.callback(daemon.terminate)
            return daemon

        files = [f"--{name}={folder}/{file}" for name, file in MUNGE_FILES.items()]
        loopback = 'ip link set lo up && ip address add 127.0.0.2/8 dev lo && exec "$@"'
        munged = start("unshare", "--net", "sh", "-c", loopback, "sh", "munged", "--foreground", *files)
        wait_for((folder / "munge.sock").exists)
        cluster = Slurm(["nsenter", f"--net=/proc/{munged.pid}/ns/net"], environment)
        start(*cluster.enter, "slurmctld", "-D")
        start(*cluster.enter, "slurmd", "-D")
        wait_for(lambda: cluster.run("sinfo", "--noheader", "--format=%T").stdout.strip() == "idle")
        stack.callback(cluster.drain)
        stack.callback(cluster, "scancel", "--user=root")
        yield cluster


def test_a_killed_task_alone_is_rerun_and_no_frame_is_lost(sluice, slurm, tmp_path):
    folder = tmp_path / 'it\'s "50%a" $HOME `id`\n#SBATCH --hold\r\n#PBS -h'
    folder.mkdir()
    run = sluice("synth", "-o", folder / "run", "--shape", "24x32", "--frames", 6000, "--darks", 90, "--drift", 0.004)
    find = ["find", run["data"], "--dark", run["dark"], "--samples", 90]
    whole = sluice(*find, "-o", tmp_path / "whole.clust")
    output, parts = folder / "out %j.clust", folder / "out %j.clust.parts"
    command = [sluice.binary, "submit", *find, "-o", output.name, "--shards", 4, "--partition", "other", "--json"]

    def submit():
        report = json.loads(slurm(*command, cwd=folder))
        return [task["state"] for task in report["tasks"]], {job["role"]: job["id"] for job in report["jobs"]}

    def written():
        return {part.name: part.stat().st_mtime_ns for part in parts.glob("part-*.clust")}

    (parts / "logs").mkdir(parents=True)
    with stalled_pipe(parts / "logs/task-2.log"):
        states, jobs = submit()
        assert states == ["new"] * 4
        under_way = {f"{jobs['tasks']}_2", jobs["merge"]}
        wait_for(lambda: set(slurm.queue()) == under_way and list(parts.glob(".sluice-*.partial")))
        assert "Partition=other" in slurm("scontrol", "show", "job", f"{jobs['tasks']}_2")
        assert submit() == (["done", "done", "queued", "done"], {})
        assert "still writing" in slurm.run(*command, "--sigma", 4, "--force", cwd=folder).stderr

        # A part that goes missing meanwhile is made again, and the merge then waits for both arrays.
        (parts / "part-0000.clust").unlink()
        states, later = submit()
        assert states == ["new", "done", "queued", "done"]
        wait_for(lambda: set(slurm.queue()) == {f"{jobs['tasks']}_2", later["merge"]})

        slurm("scancel", "--signal=KILL", "--full", f"{jobs['tasks']}_2")
    slurm.drain()
    assert "missing, of tasks 2;" in (parts / "logs/merge.log").read_text()
    assert not output.exists()

    before = written()
    assert submit()[0] == ["done", "done", "new", "done"]
    slurm.drain()
    assert len(before) == 3 and before.items() < written().items()
    assert not list(parts.glob(".sluice-*"))
    merged = json.loads(Path(f"{output}.json").read_text())
    assert merged["runs"] == [{"first": 1, "frames": 6000, "clusters": merged["clusters"]}]
    compared = json.loads(sluice.run("compare", whole["output"], output, "--tolerance", 1, "--json").stdout)
    assert compared["only_in_a"] + compared["only_in_b"] + compared["values_differ"] <= whole["clusters"] / 10_000
    assert submit() == ([], {})


def test_histogram_in_a_folder_with_a_backslash(sluice, slurm, tmp_path):
    folder = tmp_path / "a\\b %A"
    run = sluice("synth", "-o", folder, "--shape", "24x32", "--frames", 500, "--darks", 2)
    hist = ["hist", run["data"], "--bins", 64, "--range", "4000:6400"]
    sluice(*hist, "-o", tmp_path / "whole.npy")
    command = [sluice.binary, "submit", *hist, "--shards", 2, "-o", folder / "out.npy"]
    assert "nowhere" in slurm.run(*command, "--partition", "nowhere").stderr
    slurm(*command, "--time", 5, "--cpus", 2)
    slurm.drain()
    np.testing.assert_array_equal(np.load(folder / "out.npy"), np.load(tmp_path / "whole.npy"))
    assert "Counted" in (folder / "out.npy.parts/logs/task-1.log").read_text()
    assert "Merged 2 parts" in (folder / "out.npy.parts/logs/merge.log").read_text()


@pytest.mark.parametrize(
    ("flags", "variables", "cards"),
    [
        ([], [], ""),
        (["--gres", "lscratch:10"], ["SBATCH_GRES=gpu:1"], ""),
        ([], ["SLURM_JOB_GPUS=3", "SLURM_GPUS_ON_NODE=1", "CUDA_VISIBLE_DEVICES=3"], ""),
        (["--gres", "lscratch:10", "--device", "gpu"], [], "0"),
        (["--gres", "gpu:a100:1,lscratch:10"], [], "0"),
        (["--sbatch=--gpus=1"], [], "0"),
        ([], ["SBATCH_GRES=gpu:1"], "0"),
        (["--device", "gpu"], ["SBATCH_GPUS_PER_NODE=a100:1"], "0"),
    ],
)
def test_a_task_sees_only_the_cards_that_it_was_given(sluice, slurm, tmp_path, flags, variables, cards):
    np.save(tmp_path / "run.npy", np.zeros((2, 4, 4), "u2"))
    # Each script then prints what the program would see, in place of running it.
    (tmp_path / "spy.sh").write_text('exec() { echo "cards=${CUDA_VISIBLE_DEVICES-all}"; }')
    command = [sluice.binary, "submit", "hist", "run.npy", "--range", "0:9", "-o", "out.npy", *flags]
    slurm("env", f"BASH_ENV={tmp_path}/spy.sh", *variables, *command, cwd=tmp_path)
    slurm.drain()
    assert (tmp_path / "out.npy.parts/logs/task-0.log").read_text() == f"cards={cards}\n"
    assert (tmp_path / "out.npy.parts/logs/merge.log").read_text() == "cards=\n"
