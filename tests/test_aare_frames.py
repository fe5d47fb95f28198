"""sluice.aare's files of frames and its histograms, against aare."""

import aare
import numpy as np
import pytest
from helpers import unpack

import sluice
import sluice.aare as ours

pytestmark = [pytest.mark.usefixtures("library"), pytest.mark.filterwarnings("error::sluice.DataWarning")]
FACTS = ("total_frames", "bitdepth", "bytes_per_pixel")
SIZES = ("rows", "cols", "bytes_per_frame", "pixels_per_frame")
MASTER = ("version", "pixels_x", "pixels_y", "frames_in_file", "total_frames_expected", "max_frames_per_file")


def plain(value):
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def file_script(module, path):
    with module.File(path) as file:
        seen = [getattr(file, name) for name in FACTS + SIZES]
        seen += [len(file), file.read_frame(), file.frame_number(), file.frame_number(2), file.read_frame(1)]
        seen += [file.tell(), file.read_n(10**6), file.tell()]
        with pytest.raises(RuntimeError, match="(?i)no frames"):
            file.read_n(1)
    file.seek(len(file) - 2)
    return plain([*seen, *file])


def raw_script(module, path):
    def unscrambled(headers, frames):
        """aare gives headers the shape (ports, frames), but fills them frame by frame."""
        return headers.reshape(headers.shape[::-1]).T if module is aare else headers, frames

    with module.RawFile(path, chunk_size=2) as file:
        seen = [getattr(file, name) for name in (*FACTS, "n_modules", "num_rois")]
        seen += [getattr(file, name)() for name in SIZES] + [getattr(file.master, name) for name in MASTER]
        seen += [file.read_frame(), file.tell(), file.frame_number(1), *(unscrambled(*read) for read in file)]
        seen += unscrambled(*file.read())
        scan, times = file.scan_parameters, [round(t * 1e9) for t in (file.master.exptime, file.master.period)]
        return plain([*seen, times, scan.enabled and list(scan), list(module.RawFile(path))])


def test_files_of_a_synthetic_run(small_run, tmp_path):
    np.save(tmp_path / "a.npy", np.arange(60, dtype=np.uint32).reshape(5, 3, 4))
    for path in (small_run.data, tmp_path / "a.npy"):
        assert file_script(ours, path) == file_script(aare, path)
    assert raw_script(ours, small_run.data) == raw_script(aare, small_run.data)
    with pytest.raises(ValueError, match="no headers; use File"):
        ours.RawFile(tmp_path / "a.npy")
    with pytest.raises(AttributeError, match="roi_index"):
        ours.RawFile(small_run.data).read_roi(0)
    for position in (-1, 200):
        with pytest.raises(ValueError, match="outside its 200 frames"):
            ours.File(small_run.data).read_frame(position)


def recorded(testdata, name, folder):
    return next(unpack(testdata, f"receiver/{name}", folder).glob("*_master_*.json"))


@pytest.mark.parametrize("name", ["moench_scan", "moench_split", "jungfrau_2mod", "jungfrau_roi", "v7_moench"])
def test_recorded_runs(testdata, tmp_path, name):
    master = recorded(testdata, name, tmp_path)
    assert file_script(ours, master) == file_script(aare, master)
    assert raw_script(ours, master) == raw_script(aare, master)
    assert ours.File(master).detector_type.name == aare.File(master).detector_type.name


def test_losses_keep_headers_with_their_frames(testdata, tmp_path):
    with pytest.warns(sluice.DataWarning, match="lacks 1 of the frames"):
        file = ours.RawFile(recorded(testdata, "jungfrau_2mod_mismatch", tmp_path))
    assert file.read()[0]["frameNumber"].tolist() == [[1, 3, 5], [1, 3, 5]]
    master = recorded(testdata, "moench_lost_nopad", tmp_path)
    frames = np.array(list(ours.File(master)))
    assert (frames == 0xFFFF).any()
    np.testing.assert_array_equal(frames, sluice.open(master)[:])


@pytest.mark.parametrize("suffix", ["", "_d", "_f", "_u8", "_u16", "_u32", "_u64"])
def test_histograms(suffix):
    frames = np.random.default_rng(0).normal(3, 4, (600, 5, 9))

    def script(module):
        histogram = getattr(module, f"PixelHistogram{suffix}")(rows=5, cols=9, n_bins=32, xmin=-4, xmax=12, n_threads=2)
        seen, reused = [histogram.values()], np.empty((5, 9))
        for part in (frames[:7], frames[7:]):
            for reused[:] in part:
                histogram.fill_async(reused)
            seen.append(histogram.values())
        histogram.flush()
        assert seen[-1].sum() > 20_000
        return plain([*seen, histogram.bin_edges(), histogram.bin_centers()])

    assert script(ours) == script(aare)


def test_detector_types_have_aares_numbers():
    assert {kind.name: int(kind) for kind in ours.DetectorType} == {
        name: int(kind) for name, kind in aare.DetectorType.__members__.items()
    }


def test_histograms_keep_every_count_in_its_bin():
    histogram = ours.PixelHistogram_u8(rows=1, cols=2, n_bins=3, xmin=0, xmax=147)
    for _ in range(300):
        histogram.fill_async([[49, np.nan]])
    with pytest.warns(sluice.DataWarning, match="300 counts, which uint8 cannot"):
        assert histogram.values().tolist() == [[[0, 300, 0], [0, 0, 0]]]
    with pytest.raises(ValueError, match=r"\(2, 1\), not \(1, 2\)"):
        histogram.fill_async(np.zeros((2, 1)))
    with pytest.raises(ValueError, match="finite and rising"):
        ours.PixelHistogram(rows=1, cols=2, n_bins=3, xmin=1, xmax=1)
    with pytest.raises(MemoryError, match="GB"):
        ours.PixelHistogram(rows=1000, cols=1000, n_bins=10**6, xmin=0, xmax=1)


@pytest.mark.parametrize("gate", [0, 1, 3])
def test_tracking_histograms(tmp_path, gate):
    run = sluice.synth(tmp_path / "run", shape=(16, 24), frames=1500, photons=3, drift=0.004)

    def script(module):
        histogram = module.PedestalTrackingPixelHistogram(rows=16, cols=24, n_bins=300, xmin=-100, xmax=1400)
        histogram.n_sigma = gate
        histogram.process_pedestal_file(run.dark)
        mean = histogram.pedestal_mean()
        histogram.fill_from_file(run.data, max_frames=1000)
        for frame in sluice.open(run.data)[1000:]:
            histogram.fill_async(frame)
        return histogram.values(), mean, histogram.bin_centers()

    got, wanted = script(ours), script(aare)
    assert [(a.dtype, a.shape) for a in got] == [(a.dtype, a.shape) for a in wanted]
    assert wanted[0].sum() > 500_000
    assert np.abs(got[0].astype(int) - wanted[0]).sum() < 0.002 * wanted[0].sum()
    np.testing.assert_allclose(got[1], wanted[1], atol=1e-3)
    np.testing.assert_allclose(got[2], wanted[2], atol=1e-3)


def test_a_tracking_histogram_refuses_what_it_would_ignore():
    histogram = ours.PedestalTrackingPixelHistogram(rows=2, cols=2, n_bins=4, xmin=-40, xmax=40)
    darks = np.random.default_rng(0).integers(990, 1010, (1000, 2, 2), np.uint16)
    with pytest.raises(RuntimeError, match="0 of its 1000 dark frames"):
        histogram.fill_async(darks[0])
    for dark in darks:
        histogram.push_pedestal_no_update(dark)
    histogram.update_mean()
    histogram.fill_async(darks[0])
    with pytest.raises(RuntimeError, match="n_sigma must come before"):
        histogram.n_sigma = 2
    with pytest.raises(RuntimeError, match="dark frames must come before"):
        histogram.push_pedestal_no_update(darks[0])
    assert histogram.values().sum() == 4
