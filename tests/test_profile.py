"""Profiles of lines and edges, from the frames of the reference sensor and through each front end."""

import json
import re

import numpy as np
import pytest
from conftest import ROOT
from scipy.spatial import cKDTree

PHOTON = [("frame", "u8"), ("x", "f8"), ("y", "f8"), ("energy", "f8")]


def placed(command, folder, sensor, frames, photons):
    """Yields the list that `find` makes of the photons' frames, without a flat field and then with one."""
    np.save(folder / "dark.npy", sensor.read(500))
    np.save(folder / "flat.npy", sensor.read(1500, sensor.light(1500, 0.015)))
    np.save(folder / "data.npy", sensor.read(frames, photons))
    for flat in ([], ["--flat", folder / "flat.npy"]):
        found = folder / f"photons{len(flat)}.npy"
        command("find", folder / "data.npy", "--dark", folder / "dark.npy", "--photons", found, *flat)
        yield found


@pytest.mark.parametrize(
    ("shape", "degrees", "curvature", "each", "background"),
    [
        ((32, 64), 2, 0.002, 2, 0),
        ((24, 48), 0, 0.004, 2, 0.003),
        ((48, 32), 81, -0.003, 5, 0),
        ((32, 32), 45, 0, 2, 0),
    ],
)
def test_a_narrow_line_keeps_its_width(command, reference, tmp_path, shape, degrees, curvature, each, background):
    sensor, frames = reference.Sensor(degrees, shape), 3000
    rng, angle = sensor.rng, np.radians(degrees)
    frame = np.repeat(np.arange(frames), rng.poisson(each, frames))
    along = rng.uniform(-0.5, 0.5, len(frame)) * max(shape)
    across = rng.normal(0.3, 0.12, len(frame)) + curvature * along**2 / 2
    place = complex(shape[1] / 2, shape[0] / 2) + (along + 1j * across) * np.exp(1j * angle)
    line = np.column_stack([frame, place.real, place.imag, rng.choice([8.05, 8.905], len(frame), p=[0.88, 0.12])])
    for found in placed(command, tmp_path, sensor, frames, np.concatenate([line, sensor.light(frames, background)])):
        report = command("profile", found, "--of", "line", "-o", found.with_suffix(".csv"))
        assert 0.28 < report["fwhm"] < 0.33 and report["fwhm_error"] < 0.015
        assert "shows no edge" in command.fails("profile", found, "--of", "edge", "-o", tmp_path / "edge.csv")
        assert report["tilt"] == pytest.approx(min(degrees, 90 - degrees), abs=0.1)
        assert abs(report["curvature"]) == pytest.approx(abs(curvature), abs=2e-4)
        table = np.genfromtxt(found.with_suffix(".csv"), delimiter=",", names=True)
        assert table["position"][table["counts"].argmax()] == pytest.approx(report["position"], abs=0.1)
        assert table["photons"].sum() + sum(report["left_out"].values()) == len(np.load(found))


@pytest.mark.parametrize(("shape", "degrees", "dark"), [((20, 64), 4, 0), ((64, 20), 95, 0.02)])
def test_an_edge_gives_the_mtf_of_the_true_errors(command, reference, tmp_path, shape, degrees, dark):
    sensor, frames = reference.Sensor(degrees, shape), 12000
    light, normal = sensor.light(frames, 0.02), [-np.sin(np.radians(degrees)), np.cos(np.radians(degrees))]
    light = light[((light[:, 1:3] - np.divide(shape[::-1], 2)) @ normal > 0) | (sensor.rng.random(len(light)) < dark)]
    true = cKDTree(light[:, :3] * (1000, 1, 1))
    for found in placed(command, tmp_path, sensor, frames, light):
        report = command("profile", found, "--of", "edge", "-o", found.with_suffix(".csv"))
        photons = np.load(found)[:40000]
        photons = photons[(abs(photons["x"] / shape[1] - 0.5) < 0.4) & (abs(photons["y"] / shape[0] - 0.5) < 0.4)]
        points = np.column_stack([photons["frame"] * 1000.0, photons["x"], photons["y"]])
        errors = (points - true.data[true.query(points)[1]])[:, 1:] @ normal
        table = np.genfromtxt(found.with_suffix(".csv"), delimiter=",", names=True)
        np.testing.assert_allclose([table["frequency"], table["mtf"]], [report["frequency"], report["mtf"]])
        some = table[table["frequency"] <= 2][::10]
        expected = abs(np.exp(2j * np.pi * np.outer(some["frequency"], errors)).mean(axis=1))
        np.testing.assert_allclose(some["mtf"], expected, atol=0.03)


def focused(command, folder, sensor, frames, each, place, flicker=0.0):
    """Returns the list that `find` makes without a flat field, the share that it counts, and the keV that it learns."""
    rng = sensor.rng
    frame = np.repeat(np.arange(frames), rng.poisson(each * rng.uniform(1 - flicker, 1 + flicker, frames)))
    light = np.column_stack([frame, *place(rng, len(frame)), rng.choice([8.05, 8.905], len(frame), p=[0.88, 0.12])])
    np.save(dark := folder / "dark.npy", sensor.read(500))
    np.save(data := folder / "data.npy", sensor.read(frames, light))
    report = command("find", data, "--dark", dark, "--photons", found := folder / "photons.npy")
    return found, len(np.load(found)) / len(frame), report["imaging"]["light"]["mean"] / 147


def upright(x, slope=0.0):
    def place(rng, count):
        y = rng.uniform(0, 32, count)
        return rng.normal(x + slope * (y - 16), 0.12), y

    return place


@pytest.mark.parametrize(
    ("density", "frames", "flicker", "counted", "basis"),
    [
        (0.5, 3000, 0, 0.97, "lone"),
        (1, 800, 0, 0.96, "crowds"),
        (2.5, 800, 0, 0.95, "crowds"),
        (3, 800, 0.3, 0.93, "crowds"),
    ],
)
def test_a_bright_line_keeps_its_photons_and_its_width(
    command, reference, tmp_path, density, frames, flicker, counted, basis
):
    sensor = reference.Sensor(1, (32, 24))
    found, share, kev = focused(command, tmp_path, sensor, frames, 32 * density, upright(12.3, 0.05), flicker)
    assert counted < share < 1.03 and kev == pytest.approx(8.15, rel=0.05)
    report = command("profile", found)
    assert 0.28 < report["fwhm"] < 0.33 and report["fwhm_from"] == basis
    assert report["photons"] + sum(report["left_out"].values()) == len(np.load(found))


@pytest.mark.parametrize(
    ("sigma", "each", "flicker", "counted"),
    [(0.3, 1, 0, 0.98), (0.15, 6, 0, 0.93), (0.3, 10, 0.5, 0.8), (0.6, 20, 0, 0.75), (1.2, 20, 0, 0.93)],
)
def test_a_bright_spot_tells_the_energy_of_its_photons(command, reference, tmp_path, sigma, each, flicker, counted):
    sensor = reference.Sensor(2, (20, 20))
    _, share, kev = focused(
        command, tmp_path, sensor, 1000, each, lambda rng, n: rng.normal(10.1, sigma, (2, n)), flicker
    )
    assert counted < share < 1.03 and kev == pytest.approx(8.15, rel=0.04)


@pytest.mark.parametrize(("x", "slope"), [(12, 0), (12.25, 0), (12.5, 0), (12, 0.01), (12.5, 0.01)])
def test_an_aligned_line_has_one_width_anywhere_in_its_pixel(command, reference, tmp_path, x, slope):
    found, _, _ = focused(command, tmp_path, reference.Sensor(3, (32, 24)), 3000, 3, upright(x, slope))
    assert 0.28 < command("profile", found)["fwhm"] < 0.33


def test_a_hot_pixel_is_no_focus(command, reference, tmp_path):
    sensor, shift = reference.Sensor(5, (24, 24)), np.zeros((24, 24))
    shift[9, 9] = 600
    np.save(dark := tmp_path / "dark.npy", sensor.read(500))
    np.save(data := tmp_path / "data.npy", sensor.read(300, sensor.light(300, 0.03), shift))
    report = command("find", data, "--dark", dark, "--threshold", "fixed", "--photons", tmp_path / "photons.npy")
    assert report["imaging"]["light"]["lines"][0]["energy"] / 147 == pytest.approx(8.15, rel=0.02)


def test_a_mask_leaves_no_dips(command, reference, tmp_path):
    import sluice

    sensor, mask = reference.Sensor(4, (48, 32)), np.zeros((48, 32), np.uint8)
    mask[30:33, :16], mask[38:42], mask[12, 5:8] = 1, 1, 1
    line = sensor.light(6000, 0.003)
    line[:, 2] = sensor.rng.normal(12 + 0.02 * (line[:, 1] - 16), 0.12)
    np.save(masked := tmp_path / "mask.npy", mask)
    np.save(dark := tmp_path / "dark.npy", sensor.read(500))
    np.save(data := tmp_path / "data.npy", sensor.read(6000, np.concatenate([line, sensor.light(6000, 0.01)])))
    command("find", data, "--dark", dark, "--mask", masked, "--photons", found := tmp_path / "photons.npy")
    report = command("profile", found, "--mask", masked, "--bin", "1", "-o", out := tmp_path / "out.csv")
    assert 0.28 < report["fwhm"] < 0.33 and report["position"] == pytest.approx(12, abs=0.02)
    table = np.genfromtxt(out, delimiter=",", names=True)
    counts = dict(zip(np.floor(table["position"]), table["counts"], strict=True))
    assert [counts[row] for row in range(28, 37)] == pytest.approx([6000 * 0.01 * 32] * 9, rel=0.1)
    assert np.isnan([counts[39], counts[40]]).all()
    assert table["photons"].sum() + sum(report["left_out"].values()) == len(np.load(found))
    np.testing.assert_allclose(sluice.profile(found, mask=mask, bin=1).counts, table["counts"])
    command("report", out, "-o", page := tmp_path / "page.html")
    assert "NaN" not in "".join(re.findall(r"<svg.*?</svg>", page.read_text(), re.DOTALL))
    np.save(masked, mask[:40])
    assert "40x32" in command.fails("profile", found, "--mask", masked)


def lines(offsets, shares, count=20000):
    """Parallel lines on 64x64 pixels. `offsets` may depend on the frame."""
    rng, photons = np.random.default_rng(len(shares)), np.zeros(count, PHOTON)
    photons["frame"], photons["x"], photons["energy"] = np.arange(count) // 10, rng.uniform(0, 64, count), 8
    offset = np.choose(rng.choice(len(shares), count, p=shares), offsets(photons["frame"]))
    photons["y"] = rng.normal(20, 0.12, count) + offset + 0.05 * (photons["x"] - 32) + 0.001 * (photons["x"] - 32) ** 2
    return photons


def test_a_saved_curve_gives_other_runs_its_axis(command, tmp_path):
    import sluice

    curve, inelastic = tmp_path / "curve.json", lines(lambda _: [0, 10], [0.1, 0.9])
    elastic = sluice.profile(lines(lambda _: [0], [1]), shape=(64, 64), write_curve=curve)
    assert elastic.centre == pytest.approx(20, abs=0.01) and elastic.fwhm == pytest.approx(0.2826, abs=0.006)
    spectrum = sluice.profile(inelastic, curve=elastic, dispersion=-0.05)
    np.testing.assert_array_equal(spectrum.position, elastic.position)
    assert spectrum.energy_loss[spectrum.counts.argmax()] == pytest.approx(-0.5, abs=0.005)
    assert [peak["counts"] for peak in spectrum.peaks] == pytest.approx([2000, 18000], rel=0.07)

    np.save(run := tmp_path / "run.npy", inelastic)
    report = command("profile", run, "--curve", curve, "--dispersion=-0.05", "-o", out := tmp_path / "out.csv")
    table = np.genfromtxt(out, delimiter=",", names=True)
    for name in table.dtype.names:
        np.testing.assert_allclose(table[name], getattr(spectrum, name), atol=1e-9)
    assert report["peaks"] == spectrum.peaks == json.loads((tmp_path / "out.csv.json").read_text())["peaks"]
    assert "64x64" in command.fails("profile", run, "--curve", curve, "--shape", "64x80")
    assert "not a curve" in command.fails("profile", run, "--curve", tmp_path / "out.csv.json")


def test_groups_share_a_curve_and_choices_are_counted(library):
    import sluice

    photons = lines(lambda frame: [3.0 * (frame % 2)], [1])
    photons["energy"][::5] = 2
    frames = np.arange(1900)
    by = {"frame": frames, "laser": np.where(frames % 2, "on", "off")}
    with pytest.warns(sluice.DataWarning, match="no value for 100 frames"):
        made = sluice.profile(photons, shape=(64, 64), by=by, energy=(5, None), region=((0, 48), (0, 64)), bin=0.1)
    assert made.groups.values.tolist() == ["off", "on"] and made.counts.shape == (2, len(made.position))
    np.testing.assert_allclose([made.centre, made.fwhm], [[20, 23], [0.2826, 0.2826]], atol=0.015)
    grouped, chosen, inside = photons["frame"] < 1900, photons["energy"] > 5, photons["x"] < 48
    assert made.photons.sum() == (grouped & chosen & inside).sum()
    left_out = [made.summary["left_out"][cause] for cause in ("ungrouped", "not_chosen", "outside_region")]
    assert left_out == [(~grouped).sum(), (grouped & ~chosen).sum(), (grouped & chosen & ~inside).sum()]


def test_other_input_is_refused_and_leaves_no_file(command, small_run, tmp_path):
    clusters, photons, out = tmp_path / "run.clust", tmp_path / "photons.parquet", tmp_path / "out" / "a.csv"
    out.parent.mkdir()
    command("find", small_run.data, "--dark", small_run.dark, "-o", clusters, "--photons", photons)
    assert "sluice find --photons" in command.fails("profile", small_run.data, "-o", out)
    assert "sluice image --photons" in command.fails("profile", clusters, "-o", out)
    assert "shows no line" in command.fails("profile", photons, "-o", out, "--by", "cycle=2")
    assert "shows no edge" in command.fails("profile", photons, "--of", "edge", "-o", out)
    assert "no such file" in command.fails("profile", tmp_path / "none.npy", "-o", out)
    assert not list(out.parent.iterdir())


def test_the_worked_spectrum_has_the_losses_that_were_made(command, tmp_path, monkeypatch):
    page, names = (ROOT / "docs/rixs.md").read_text(), {}
    monkeypatch.chdir(tmp_path)
    for line in re.findall(r"^    sluice ((?:synth|find) .*)", page, re.MULTILINE):
        command(*line.split())
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    offsets = [peak["position"] - names["elastic"].centre for peak in names["spectrum"].peaks]
    assert offsets == pytest.approx([0, 1.5, 20], abs=0.06)
