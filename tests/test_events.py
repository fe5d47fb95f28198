"""Checks sluice events against aare's VarClusterFinder and scipy.ndimage.label."""

import aare
import numpy as np
import pytest
from scipy import ndimage


def find(sluice, folder, frames, *flags):
    np.save(folder / "frames.npy", frames)
    report = sluice("events", folder / "frames.npy", "-o", folder / "events.npy", "--force", *flags)
    return np.load(folder / "events.npy"), np.load(folder / "events.pixels.npy"), report


def blobs(frames, shape=(48, 61)):
    """Smooth noise of unit variance, which gives events of all sizes and shapes."""
    values = ndimage.gaussian_filter(np.random.default_rng(5).normal(size=(frames, *shape)), (0, 0.7, 0.7))
    return values / values.std()


def check_against_scipy(events, pixels, values, seed, neighbour, neighbours):
    structure = ndimage.generate_binary_structure(2, 1 if neighbours == 4 else 2)
    rows = iter(events)
    for number, image in enumerate(values):
        labels, count = ndimage.label(image > neighbour, structure)
        for label in range(1, count + 1):
            y, x = np.nonzero(labels == label)
            if not (image > seed)[y, x].any():
                continue
            event, value = next(rows), image[y, x]
            own = pixels[event["first"] : event["first"] + event["size"]]
            assert event["frame"] == number
            assert (own["x"].tolist(), own["y"].tolist()) == (x.tolist(), y.tolist())
            assert own["value"].tolist() == value.tolist()
            top = value.argmax()
            assert (event["max"], event["max_x"], event["max_y"]) == (value[top], x[top], y[top])
            centre = [np.average(x + 0.5, weights=value), np.average(y + 0.5, weights=value)]
            assert [event["energy"], event["x"], event["y"]] == pytest.approx([value.sum(), *centre], rel=1e-12)
    assert next(rows, None) is None
    assert len(events) > 50
    assert events["size"].sum() == len(pixels)


@pytest.mark.parametrize("neighbours", [4, 8])
@pytest.mark.parametrize("dtype", ["float64", "float32", "int16"])
def test_subtracted_frames_match_scipy(sluice, tmp_path, neighbours, dtype):
    frames = (100 * blobs(5)).astype(dtype)
    mask = np.random.default_rng(1).random(frames.shape[1:]) < 0.03
    np.save(tmp_path / "mask.npy", mask)
    if dtype != "int16":
        frames[2, 10], frames[3, :, 7] = np.nan, np.inf
    flags = ["--seed-value", 150, "--neighbour-value", 30, "--neighbours", neighbours, "--mask", tmp_path / "mask.npy"]
    events, pixels, report = find(sluice, tmp_path, frames, "--subtracted", *flags)
    values = np.where(mask | ~np.isfinite(frames), np.nan, frames.astype(float))
    check_against_scipy(events, pixels, values, 150, 30, neighbours)
    assert report["absent_pixels"] == (~np.isfinite(frames) & ~mask).sum()
    assert report["masked_pixels"] == mask.sum()


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_the_plain_pedestal_follows_the_documented_rule(sluice, tmp_path, dtype):
    rng, samples = np.random.default_rng(2), 100
    level = rng.normal(4600, 150, (48, 61))
    darks = rng.normal(level, 17, (samples, 48, 61)).round().astype(dtype)
    drift = 0.5 * np.arange(40)[:, None, None]
    frames = rng.normal(level + drift + 400 * np.maximum(blobs(40) - 2, 0), 17).round().astype(dtype)
    np.save(tmp_path / "darks.npy", darks)
    flags = ["--dark", tmp_path / "darks.npy", "--samples", samples, "--neighbour-sigma", 2.5, "--threshold", "track"]
    events, pixels, _ = find(sluice, tmp_path, frames, *flags)

    mean, variance = darks.mean(axis=0, dtype=float), darks.var(axis=0, dtype=float)
    for number, frame in enumerate(frames):
        v, sigma = frame - mean, np.sqrt(variance)
        labels, _ = ndimage.label(v > 2.5 * sigma, np.ones((3, 3)))
        seeded = np.unique(labels[v > 5 * sigma])
        found = events[events["frame"] == number]
        assert found["size"].tolist() == [(labels == label).sum() for label in seeded]
        assert found["energy"] == pytest.approx(ndimage.sum_labels(v, labels, seeded))
        quiet = (v >= -5 * sigma) & ~ndimage.binary_dilation(v > 5 * sigma, np.ones((3, 3)))
        mean = np.where(quiet, mean + v / samples, mean)
        variance = np.where(quiet, (1 - 1 / samples) * (variance + v * v / samples), variance)
    assert len(events) > 500

    again = find(sluice, tmp_path, frames, *flags, "--threads", 3, "--batch", 7)
    assert (again[0].tobytes(), again[1].tobytes()) == (events.tobytes(), pixels.tobytes())


@pytest.mark.parametrize(("neighbours", "with_noise"), [(8, False), (4, False), (8, True), (4, True)])
def test_events_match_aare(sluice, tmp_path, neighbours, with_noise):
    image = 3.5 * blobs(1, (120, 150))[0]
    noise = np.random.default_rng(3).uniform(0.8, 1.2, image.shape)
    np.save(tmp_path / "noise.npy", noise)
    finder = aare.VarClusterFinder(image.shape, 4.0)
    finder.set_numberOfNeighbours(neighbours)
    flags = ["--seed-value", 4]
    if with_noise:
        finder.set_noiseMap(noise)
        finder.set_peripheralThresholdFactor(2)
        flags = ["--noise-map", tmp_path / "noise.npy", "--neighbour-sigma", 2]
    finder.find_clusters_X(image.copy())
    hits = finder.hits()

    events, _, _ = find(sluice, tmp_path, image, "--subtracted", "--neighbours", neighbours, *flags)
    hits, events = np.sort(hits, order=["row", "col"]), np.sort(events, order=["max_y", "max_x"])
    assert len(events) > 100
    for ours, theirs in [("size", "size"), ("max", "max"), ("max_x", "col"), ("max_y", "row")]:
        assert events[ours].tolist() == hits[theirs].tolist()
    assert events["energy"] == pytest.approx(hits["energy"], rel=1e-12)


def test_a_whole_frame_is_one_event(sluice, tmp_path):
    events, pixels, _ = find(sluice, tmp_path, np.full((400, 400), 7.0), "--subtracted", "--seed-value", 5)
    assert events[["size", "energy", "x", "y"]].tolist() == [(160_000, 7 * 160_000, 200, 200)]
    assert np.array_equal(400 * pixels["y"] + pixels["x"], np.arange(160_000))


def test_no_events_is_an_empty_array(sluice, tmp_path):
    events, pixels, report = find(sluice, tmp_path, np.zeros((3, 8, 8)), "--subtracted", "--seed-value", 0)
    assert (len(events), len(pixels), report["frames"]) == (0, 0, 3)
