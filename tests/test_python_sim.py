"""The simulators from Python give what the command gives."""

import csv
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from helpers import wait_for

import sluice
from sluice import sim

pytestmark = [pytest.mark.filterwarnings("error::sluice.DataWarning"), pytest.mark.usefixtures("library")]

KERNEL = """
n = tl.param("n", 64)
x = tl.random(32, n, seed = 1)

def kernel():
    print("µ", tl.load(x).shape[1])

tl.launch(kernel, 1)
"""


@pytest.mark.parametrize(
    ("work", "line"),
    [
        (sim.ring, "ring"),
        (lambda: sim.ring(variant="war", depth=np.int64(2), explain=True), "ring --variant war --depth 2 --explain"),
        (lambda: sim.ring(variant="+cb", latency=np.linspace(10, 30, 3)), "ring --variant +cb --latency 10,20,30"),
        (
            lambda: sim.streams(
                schedule=["free", "overlap"], link_gbs=12.5, batch=range(1, 3), pageable=True, graphs=False
            ),
            "streams --schedule free,overlap --link-gbs 12.5 --batch 1,2 --pageable --no-graphs",
        ),
        (lambda: sim.gemm(shape=(32, 128, 64), variant="load_ref"), "gemm --shape 32x128x64 --variant load_ref"),
        (
            lambda: sim.gemm(
                shape=[(64, 64, 32), "64x128x32"], variant="ref_ref", pes=2, split=True, set={"hbm.channels": [1, 2]}
            ),
            "gemm --shape 64x64x32,64x128x32 --variant ref_ref --pes 2 --split --set hbm.channels=1,2",
        ),
        (
            lambda: sim.transfer(to="p1", from_="p0.c3", bytes=[512, "64kB"], via="queue", memory="hbm", messages=3),
            "transfer --to p1 --from p0.c3 --bytes 512,64kB --via queue --memory hbm --messages 3",
        ),
        (
            lambda: sim.allreduce(bytes=1e3, topology="ring", memory="tcm"),
            "allreduce --bytes 1000 --topology ring --memory tcm",
        ),
    ],
)
def test_results_are_the_commands(command, work, line):
    assert work() == command("sim", *line.split())


def test_closed_forms():
    rows = sim.ring(variant="war", latency=30, compute=20, barrier=10, depth=[1, 2, 3, 4], iterations=240)["rows"]
    assert [row["steady"] for row in rows] == pytest.approx([60, 30, 20, 20], rel=0.01)
    assert sim.gemm(shape="32x128x128", variant="load_ref")["formula_wall_ns"] == 32 + 16 * 8 + 8 * 3


def test_scripts_machines_and_outputs(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script, machine = tmp_path / "-a, b.star", tmp_path / "a, b.yaml"
    script.write_text(KERNEL)
    machine.write_text("hbm: {channels: 4}")
    expected = command("sim", "run", script, "--machine", machine, "--param", "n=128")
    assert expected["printed"][0].endswith("µ 128")
    for ours in (
        sim.run(script, machine=machine, param={"n": 128}),
        sim.run(script.name, set={"hbm.channels": 4}, param={"n": 128}, trace="a, b.json"),
        sim.run(source=KERNEL, machine={"hbm": {"channels": np.int64(4)}}, param={"n": 128}),
    ):
        assert ours | {"script": ""} == expected | {"script": ""}
    assert json.loads((tmp_path / "a, b.json").read_text())["traceEvents"]

    rows = sim.run(script, param={"n": [64, 128]}, output=["a, b.csv", tmp_path / "plot.png"])["rows"]
    with open("a, b.csv") as table:
        assert [float(row["total_ns"]) for row in csv.DictReader(table)] == [row["total_ns"] for row in rows]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_warnings_are_at_the_callers_line():
    with pytest.warns(sluice.DataWarning, match="TCM") as caught:
        sim.gemm(shape=(2048, 2048, 32), variant="load_load")
    assert caught[0].filename == __file__
    with pytest.warns(sluice.DataWarning, match="queue.slots changed nothing"):
        sim.run(source=KERNEL, set={"queue.slots": 2})


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: sim.ring(variant="war", depth=0), "depth"),
        (lambda: sim.ring(variant="war", depth=[]), "at least one value"),
        (lambda: sim.ring(variant="war", depth=2.5), '^`depth`: expected .* "2.5"$'),
        (lambda: sim.ring(colour=2), "^unknown keyword `colour`$"),
        (lambda: sim.streams(frames="--many"), '^`frames`: expected .* "--many"$'),
        (lambda: sim.streams(from_="a --b.json"), "^a --b.json: no such file"),
        (lambda: sim.ring(dpeth=2), "unknown keyword `dpeth`, did you mean `depth`.$"),
        (lambda: sim.streams(schedule="serial", fps=10), '^`fps` would have no effect: it needs `schedule="paced"`$'),
        (lambda: sim.streams(from_="nowhere.json"), "nowhere.json"),
        (lambda: sim.gemm(shape=(32, 64)), "32x64"),
        (lambda: sim.gemm(machine={"hbm": {"chanels": 2}}), "chanels"),
        (lambda: sim.transfer(from_="p0"), "`from_` needs `to`"),
        (sim.run, "either"),
        (
            lambda: sim.run(source="def kernel():\n  tl.recv(1 - tl.program_id())\ntl.launch(kernel, 2)"),
            "star:2: .* waits",
        ),
        (lambda: sim.run(source="for i in range(1 << 30): pass", max_steps=1000), "raise `max_steps`$"),
    ],
)
def test_mistakes_are_errors(work, message):
    with pytest.raises(sluice.Error, match=message):
        work()


def test_a_notebooks_interrupt_ends_the_simulation(tmp_path):
    text = """
import signal, sluice
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    sluice.sim.run(source="for i in range(1 << 60): pass", max_steps=1 << 60, output="out.json")
except KeyboardInterrupt:
    print("interrupted")
"""
    with subprocess.Popen([sys.executable, "-c", text], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as child:
        wait_for(lambda: os.listdir(tmp_path) or child.poll() is not None)
        child.send_signal(signal.SIGINT)
        assert child.stdout.read() == "interrupted\n"
    assert not os.listdir(tmp_path)
