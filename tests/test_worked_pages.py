"""The manual's worked experiments run, and give what their pages say. test_profile.py has the RIXS spectrum."""

import re
import runpy
import subprocess

import numpy as np
import pytest
from conftest import ROOT


@pytest.fixture
def follow(sluice, library, tmp_path, monkeypatch):
    """Runs a page's commands, and returns the names that its Python defines."""

    def run(page):
        text = (ROOT / "docs" / page).read_text()
        commands = "\n".join(re.findall(r"^    ((?:sluice|printf) .*)", text, re.MULTILINE))
        monkeypatch.chdir(tmp_path)
        script = f'program=$1; sluice() {{ "$program" "$@"; }}\n{commands}'
        subprocess.run(["bash", "-ec", script, "bash", sluice.binary], check=True, stdout=subprocess.DEVNULL)
        (tmp_path / "page.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)))
        return runpy.run_path("page.py")

    return run


def rows(path):
    return np.genfromtxt(path, delimiter=",", names=True)


@pytest.mark.filterwarnings("ignore:.*fits failed")
def test_scan(follow):
    names = follow("scan.md")
    assert names["thresholds"].tolist() == list(range(700, 1501, 20))
    assert np.array_equal(names["counts"], rows("steps.csv")["value"])
    assert np.nanmedian(names["edges"]) == np.nanmedian(np.load("edges.npy")["mu"]) == pytest.approx(1170, abs=5)
    assert rows("positions.csv")[["position", "frames"]].tolist() == [(2.5, 400), (3.0, 420)]


def test_pump_probe(follow):
    names = follow("pump-probe.md")
    assert names["on"] / names["off"] == pytest.approx(1.1, abs=0.01)
    off, on = rows("phases.csv")["value"].reshape(2, 2)
    assert on / off == pytest.approx([1.1, 1], abs=0.01)
    off, on = np.load("images.npy")[:, 36:92, 36:92].sum(axis=(1, 2))
    assert on / off == pytest.approx(1.1, abs=0.01)


def test_fluorescence(follow):
    names = follow("fluorescence.md")
    true, points = (
        np.load("map/photons.npy"),
        rows("map/raster.csv").astype([(name, int) for name in ("frame", "x", "y")]),
    )
    at = points[np.searchsorted(points["frame"], true["frame"])]
    for element, is_it in ("iron", true["energy"] < 1060), ("copper", true["energy"] > 1060):
        expected = np.zeros((12, 16))
        np.add.at(expected, (at["y"][is_it], at["x"][is_it]), 1)
        assert np.corrcoef(names[element].ravel(), expected.ravel())[0, 1] > 0.99
        assert names[element].sum() == pytest.approx(expected.sum(), rel=0.07)
