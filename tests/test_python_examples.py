"""The example notebook and the manual's examples run."""

import re
import subprocess
import sys

import nbformat
import numpy as np
import pytest
from conftest import ROOT
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

NOTEBOOK = ROOT / "examples/raw_run_to_image.ipynb"

KEEP_RESULTS = "np.savez('results.npz', coarse=coarse.values, fine=fine.values, line=line['mu'])"
A_LONG_CALL = """
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 1.5)
try:
    sluice.histogram(np.broadcast_to(np.uint16(0), (10**9, 64, 64)), bins=4, range=(0, 4), threads=1)
except KeyboardInterrupt:
    pass
"""


@pytest.fixture(scope="module")
def executed(library, tmp_path_factory):
    """The notebook's cells after a run, with two more at the end, and its results."""
    folder = tmp_path_factory.mktemp("notebook")
    notebook = nbformat.read(NOTEBOOK, 4)
    notebook.cells += map(nbformat.v4.new_code_cell, [KEEP_RESULTS, A_LONG_CALL])
    kernel = AsyncKernelManager(transport="ipc", ip=str(folder / "k"))
    NotebookClient(notebook, kernel, timeout=300).execute(cwd=folder, cleanup_kc=True)
    return notebook.cells, np.load(folder / "results.npz")


def test_notebook_is_committed_without_outputs():
    assert not any(cell.get("outputs") for cell in nbformat.read(NOTEBOOK, 4).cells)


def test_notebook_draws_without_warnings(executed):
    outputs = [output for cell in executed[0] for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 3
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []


def test_notebook_resolves_what_pixels_cannot(executed):
    def star_contrast(image):
        """Bright over dark spokes, where a pair of them is 0.7 to 1.2 pixels wide."""
        y, x = (np.indices(image.shape) + 0.5) * 32 / len(image) - 12
        ring, bright = abs(np.hypot(x, y) - 5.5) < 1.5, np.sin(36 * np.arctan2(y, x)) < 0
        return image[ring & bright].mean() / image[ring & ~bright].mean()

    results = executed[1]
    assert results["line"] == pytest.approx(1180, rel=0.01)
    assert star_contrast(results["fine"]) > 2.5 and star_contrast(results["coarse"]) < 1.3


def test_a_long_call_shows_progress_in_a_notebook(executed):
    shown = "".join(output.text for output in executed[0][-1].outputs)
    assert re.match(r"\rcounting \[ +\] [\d,]+ of 1,000,000,000", shown) and shown.endswith(" \r")


def test_manual(library, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert len(examples) > 8
    subprocess.run([sys.executable, "-W", "error", "-c", "\n".join(examples)], cwd=tmp_path, check=True)
