"""Default images on the reference sensor, which shares no code with Sluice, where the flat field does not suit."""

import runpy

import numpy as np
import pytest

SHAPE = (40, 32)
SATURATED = 1 << 24


@pytest.fixture
def record(testdata, command, tmp_path):
    """Gives a sensor, and a function that records its photons as frames and as clusters."""
    sensor = runpy.run_path(str(testdata.parent / "reference/sensor.py"))["Sensor"](1, SHAPE)
    np.save(tmp_path / "dark.npy", sensor.read(500))

    def write(name, frames, photons):
        np.save(raw := tmp_path / f"{name}.npy", sensor.read(frames, photons))
        command("find", raw, "--dark", tmp_path / "dark.npy", "-o", clusters := tmp_path / f"{name}.clust")
        return raw, clusters

    return sensor, write


@pytest.mark.parametrize(("kev", "window"), [(4.5, (500, 800)), (6.4, (800, 1050)), (17.4, (2300, 2800))])
def test_a_window_that_the_flat_field_hardly_fills_is_on_the_scale_of_the_others(record, kev, window):
    import sluice

    sensor, write = record
    _, flat = write("flat", 4000, sensor.light(4000, 0.012))
    _, sample = write("sample", 1000, sensor.light(1000, 0.012, ((kev, 1), (8.05, 1))))
    for windows in ([window], [window, (1050, 1400)]):
        corrected, counts = (sluice.image(sample, flat=flat, energy=windows, counts=c).values for c in (False, True))
        assert not np.isnan(corrected).any()
        scales = corrected[:, 8:-8, 8:-8].sum((1, 2)) / counts[:, 8:-8, 8:-8].sum((1, 2))
        np.testing.assert_allclose(scales, 1, atol=0.04)


@pytest.mark.parametrize(
    ("axis", "place", "width", "background", "remedy"),
    [("x", 16.3, 0.2, 0, "along-y"), ("y", 11.8, 0.3, 0, "along-x"), ("x", 9.25, 0.2, 0.004, "even-part")],
)
@pytest.mark.parametrize("method", ["resolve", "matched"])
def test_a_line_as_its_own_flat_field_stays_true(
    record, command, tmp_path, method, axis, place, width, background, remedy
):
    sensor, write = record
    line = sensor.light(8000, 0.0006)
    line[:, " xy".index(axis)] = sensor.rng.normal(place, width, len(line))
    raw, clusters = write("line", 8000, np.concatenate([line, sensor.light(8000, background)]))
    _, flat = write("flat", 4000, sensor.light(4000, 0.012))

    def placed(flat, name):
        outputs = ["-o", tmp_path / f"{name}.npy", "--photons", tmp_path / f"{name}-photons.npy"]
        summary = command("image", clusters, "--flat", flat, "--method", method, *outputs)
        off = np.load(outputs[-1])[axis] - place
        return summary, off[abs(off) < 4 * width]

    (_, true), (summary, own) = placed(flat, "true"), placed(clusters, "own")
    assert summary["tables"]["remedy"] == remedy
    assert abs(own.mean()) < 0.02 and own.std() == pytest.approx(true.std(), rel=0.04)
    image = np.load(tmp_path / "own.npy")
    assert image.sum() == summary["placed"]
    assert abs(image.sum(axis="xy".index(axis)).argmax() + 0.5 - 4 * place) < 1

    outputs = ["--image", tmp_path / "found.npy", "--photons", tmp_path / "found-photons.npy"]
    found = command("find", raw, "--dark", tmp_path / "dark.npy", "--flat", raw, "--method", method, *outputs)
    off = np.load(outputs[-1])[axis] - place
    off = off[abs(off) < 4 * width]
    assert abs(off.mean()) < 0.02 and off.std() == pytest.approx(true.std(), rel=0.04)
    assert np.load(tmp_path / "found.npy").sum() == found["imaging"]["placed"]
    if method == "matched":
        np.testing.assert_array_equal(np.load(tmp_path / "found.npy"), image)


@pytest.mark.parametrize("method", ["resolve", "matched"])
def test_saturated_clusters_are_counted_and_change_nothing(record, method):
    import sluice

    sensor, write = record
    sound = np.array(sluice.read_clusters(write("flat", 2000, sensor.light(2000, 0.012))[1]))
    marked = sound.copy()
    marked["data"][::3, 1, 1] = SATURATED
    kept = np.delete(sound, np.s_[::3])
    with_marks, without = (sluice.image(each, flat=each, shape=SHAPE, method=method) for each in (marked, kept))
    assert with_marks.totals["saturated"] == len(sound) - len(kept)
    # Resolving finds some more photons in the other windows, among them those whose clusters were deleted.
    slack = 0.02 if method == "resolve" else 0
    assert len(kept) <= with_marks.totals["placed"] <= without.totals["placed"]
    assert with_marks.totals["placed"] == pytest.approx(without.totals["placed"], rel=slack)
    assert method == "resolve" or without.totals["placed"] == len(kept)
    assert with_marks.summary["tables"]["median_energy"] == pytest.approx(1190, abs=20)
    taught = [sum(each.summary["tables"]["photons"]) for each in (with_marks, without)]
    assert taught[0] <= taught[1] and taught[0] == pytest.approx(taught[1], rel=2 * slack)
