"""Frames that CuPy or PyTorch hold on a GPU."""

import os
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import sluice

pytestmark = pytest.mark.usefixtures("library")
HAS_GPU = bool(os.environ.get("SLUICE_REQUIRE_GPU"))


@pytest.fixture(params=["cupy", "torch"])
def upload(request):
    if not HAS_GPU:
        pytest.skip("SLUICE_REQUIRE_GPU is not set")
    module = pytest.importorskip(request.param)
    return module.asarray if request.param == "cupy" else lambda array: module.from_numpy(array).cuda()


@pytest.fixture(scope="module")
def run(small_run):
    return SimpleNamespace(dark=sluice.open(small_run.dark)[:], data=sluice.open(small_run.data)[:])


@pytest.mark.parametrize(("dtype", "size"), [("uint16", 3), ("uint16", 9), ("float32", 3)])
def test_frames_are_used_where_they_lie(upload, run, dtype, size):
    dark, data = run.dark.astype(dtype), run.data.astype(dtype)
    want = sluice.find(data[7:], dark=dark, size=size, device="cpu")
    search = sluice.Search(upload(data)[7:], dark=upload(dark), size=size, batch=50)
    assert len(want) > 1000 and search.clusters().tobytes() == want.tobytes()
    assert search.summary["device"] == "gpu"
    assert {load["engine"] for load in search.summary["explain"]["engines"]}.isdisjoint({"read", "upload"})


@pytest.mark.parametrize(("dtype", "device"), [("uint16", "cpu"), ("int16", "gpu"), ("int32", "auto")])
def test_other_devices_and_types_get_a_copy(upload, run, dtype, device):
    got = sluice.find(upload(run.data.astype(dtype)), dark=run.dark, device=device)
    assert got.tobytes() == sluice.find(run.data, dark=run.dark, device="cpu").tobytes()


def test_histogram(upload, run):
    got, want = (sluice.histogram(data, bins=50, range=(4000, 6000)) for data in (upload(run.data), run.data))
    assert want.counts.sum() > 0 and np.array_equal(got.counts, want.counts)


def test_reading_back(upload, run):
    frames = sluice.open(upload(run.data.astype("int32")))  # PyTorch cannot pickle uint16
    assert np.array_equal(frames[3:9], run.data[3:9])
    assert np.array_equal(pickle.loads(pickle.dumps(frames.part(5, 8)))[:], run.data[5:8])
    assert sluice.open(upload(run.data)[4]).shape == (1, 48, 64)
    assert len(sluice.open(upload(run.data)[:0])) == 0


@pytest.mark.skipif(not HAS_GPU, reason="SLUICE_REQUIRE_GPU is not set")
def test_work_that_the_owner_has_queued_comes_first(run):
    torch = pytest.importorskip("torch")
    ready, frames = torch.from_numpy(run.data.astype("float32")).cuda(), torch.zeros(run.data.shape, device="cuda")
    pedestal = sluice.pedestal(run.dark.astype("float32"))
    search, slow = sluice.Search(frames, pedestal=pedestal), torch.ones((8192, 8192), device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(20):
            torch.mm(slow, slow)
        frames.copy_(ready)
    assert search.clusters().tobytes() == sluice.find(ready.cpu().numpy(), pedestal=pedestal, device="cpu").tobytes()


def described(**fields):
    interface = {"shape": (4, 6, 8), "typestr": "<u2", "data": (4096, False), "version": 3} | fields
    return SimpleNamespace(__cuda_array_interface__=interface)


@pytest.mark.parametrize(
    ("fields", "error", "cause"),
    [
        ({"strides": (192, 32, 2)}, sluice.Error, "C-ordered"),
        ({"strides": (96, 2, 12)}, sluice.Error, "C-ordered"),
        ({"shape": (8,)}, sluice.Error, "must have the axes"),
        ({"typestr": "<f2"}, TypeError, "float16"),
        ({"typestr": "<c8"}, TypeError, "real numbers"),
        ({"mask": described()}, TypeError, "masked"),
        ({"strides": (96, 16, 2)}, (sluice.Error, sluice.GPUError), "not in the memory of a GPU|no usable GPU"),
    ],
)
def test_arrays_that_cannot_be_used(fields, error, cause):
    with pytest.raises(error, match=cause):
        sluice.open(described(**fields))
