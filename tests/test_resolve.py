"""The default method on the reference sensor, which shares no code with Sluice, judged against its true photons."""

import runpy

import numpy as np
import pytest
from scipy.spatial import cKDTree

SIDE = 80
SHAPE = (SIDE, SIDE)
ADU = 147
IRON_AND_COPPER = ((6.4, 0.44), (7.06, 0.06), (8.05, 0.44), (8.905, 0.06))


class Bench:
    def __init__(self, reference, command, folder, **flaws):
        self.reference, self.command, self.folder = reference, command, folder
        self.sensor = reference["Sensor"](7, SHAPE, **flaws)
        np.save(folder / "dark.npy", self.sensor.read(500))

    def light(self, flux, photons=60_000, **more):
        self.frames = int(photons / flux / SIDE**2)
        return self.sensor.light(self.frames, flux, **more)

    def record(self, true, name="data"):
        np.save(self.folder / f"{name}.npy", self.sensor.read(self.frames, true))
        return self.folder / f"{name}.npy"

    def find(self, data, *flags):
        """Returns the photons and the summary of the imaging."""
        out = self.folder / "photons.npy"
        summary = self.command("find", data, "--dark", self.folder / "dark.npy", "--photons", out, "--force", *flags)
        return np.load(out), summary["imaging"]

    def from_clusters(self, data, *flags):
        clusters, out = self.folder / "run.clust", self.folder / "stored.npy"
        found = self.command("find", data, "--dark", self.folder / "dark.npy", "-o", clusters, "--force", *flags)
        summary = self.command("image", clusters, "--photons", out, "--force")
        return np.load(out), summary, found

    def score(self, photons, true):
        return self.reference["score"](rows(photons), true, SHAPE)


def rows(photons):
    return np.column_stack([photons["frame"], photons["x"], photons["y"], photons["energy"] / ADU])


def inside(points):
    return points[((points[:, 1:3] >= 3) & (points[:, 1:3] < SIDE - 3)).all(axis=1)]


@pytest.fixture
def bench_of(testdata, sluice, tmp_path):
    reference = runpy.run_path(str(testdata.parent / "reference/sensor.py"))
    return lambda **flaws: Bench(reference, sluice, tmp_path, **flaws)


@pytest.fixture
def bench(bench_of):
    return bench_of()


@pytest.mark.parametrize(("flux", "least"), [(0.0155, 0.98), (0.05, 0.96), (0.1, 0.91), (0.2, 0.76)])
def test_photons_are_placed_and_counted_at_any_flux(bench, flux, least):
    true = bench.light(flux)
    photons, summary = bench.find(bench.record(true))
    placed, _, number = bench.score(photons, true)
    assert placed > least and number == pytest.approx(1, abs=0.005)
    assert summary["pile_up"]["flux"] == pytest.approx(flux, rel=0.02)
    assert summary["pile_up"]["overlapped_share"] == pytest.approx(1 - np.exp(-16 * flux), abs=0.02)
    assert summary["pile_up"]["overlapped_share"] == pytest.approx((photons["shared"] > 1).mean(), abs=1e-3)
    assert summary["photons"] == summary["placed"] + summary["off_sensor"] and summary["placed"] == len(photons)
    assert "crowded_frames" not in summary


@pytest.mark.parametrize(
    ("flaws", "lines", "least"),
    [
        ({"cloud": 0.15}, None, 0.71),
        ({"cloud": 0.42}, None, 0.97),
        ({"noise": 35}, None, 0.92),
        ({"noise": 8, "gain_spread": 0}, None, 0.965),
        ({"gain_spread": 0.07}, None, 0.95),
        ({}, ((4.5, 0.9), (4.93, 0.1)), 0.955),
        ({}, ((17.4, 0.85), (19.6, 0.15)), 0.87),
    ],
)
def test_other_sensors_and_lines_need_no_flag(bench_of, flaws, lines, least):
    bench = bench_of(**flaws)
    true = bench.light(0.05, **({"lines": lines} if lines else {}))
    placed, _, number = bench.score(bench.find(bench.record(true))[0], true)
    assert placed > least and number == pytest.approx(1, abs=0.01)


def transmission(found, true):
    """Of the right half, without the noise of the photons that came."""

    def ratio(points):
        x = inside(points)[:, 1]
        return (x > SIDE / 2 + 3).sum() / (x < SIDE / 2 - 3).sum()

    return 0.5 * ratio(rows(found)) / ratio(true)


@pytest.mark.parametrize("flux", [0.05, 0.2])
def test_an_absorber_has_its_contrast(bench, flux):
    true = bench.light(flux, 120_000)
    true = true[(true[:, 1] < SIDE / 2) | (bench.sensor.rng.random(len(true)) < 0.5)]
    data = bench.record(true)
    for flags in ((), ("--energy", "900:1400")):
        assert transmission(bench.find(data, *flags)[0], true) == pytest.approx(0.5, abs=0.007)
    assert transmission(bench.from_clusters(data)[0], true) == pytest.approx(0.5, abs=0.005 if flux < 0.1 else 0.02)
    assert transmission(bench.find(data, "--method", "matched")[0], true) > 0.55


@pytest.mark.parametrize(("size", "flux"), [(3, 0.0155), (3, 0.1), (5, 0.05), (9, 0.0155)])
def test_clusters_say_what_pile_up_cost_and_what_lay_beyond_them(bench, size, flux):
    true = bench.light(flux)
    photons, summary, found = bench.from_clusters(bench.record(true), "--size", size)
    on_sensor = ((true[:, 1:3] >= 0) & (true[:, 1:3] < SIDE)).all(axis=1).sum()
    assert found["pile_up"]["flux"] == pytest.approx(flux, rel=0.1)
    assert found["pile_up"]["lost_share"] == pytest.approx(1 - found["clusters"] / on_sensor, abs=0.06)
    assert summary["pile_up"]["lost_share"] == pytest.approx(1 - bench.score(photons, true)[2], abs=0.016)


def folded(photons, zoom):
    """The rms of the pattern in a pixel, beyond its noise."""
    points = inside(rows(photons))
    counts = np.histogram2d(points[:, 1] % 1, points[:, 2] % 1, zoom, [(0, 1)] * 2)[0]
    return np.sqrt(max(counts.var() - counts.mean(), 0)) / counts.mean()


def test_a_flat_field_at_a_high_flux_shows_no_pixel_grid(bench):
    dim = bench.record(bench.light(0.0155, 150_000), "dim")
    bright = bench.record(bench.light(0.15, 500_000))
    for flags in ((), ("--flat", dim)):
        photons = bench.find(bright, *flags)[0]
        assert folded(photons, 4) < 0.012 and folded(photons, 8) < 0.022, flags


@pytest.mark.parametrize(
    ("lines", "flux", "cut"),
    [
        (IRON_AND_COPPER, 0.02, 7.3),
        (((6.4, 0.5), (8.05, 0.5)), 0.02, 7.1),
        (((4.5, 0.3), (8.05, 0.5), (17.4, 0.2)), 0.02, 6.2),
        (((8.05, 0.9), (16.1, 0.1)), 0.004, 12),
    ],
)
def test_each_line_is_counted(bench, lines, flux, cut):
    true = bench.light(flux, lines=lines)
    found, true = (inside(each)[:, 3] for each in (rows(bench.find(bench.record(true))[0]), true))
    assert (found < cut).sum() == pytest.approx((true < cut).sum(), rel=0.025)
    assert (found >= cut).sum() == pytest.approx((true >= cut).sum(), rel=0.03)


def test_the_samples_lines_count_and_not_the_flat_fields(bench):
    flat = bench.record(bench.light(0.0155), "flat")
    true = bench.light(0.0155, lines=((16.1, 1),))
    assert bench.score(bench.find(bench.record(true), "--flat", flat)[0], true)[2] == pytest.approx(1, abs=0.01)


def test_light_that_comes_late_or_changes_is_learnt_too(bench):
    true = bench.light(0.03, 400_000)
    true[true[:, 0] >= bench.frames * 0.7, 3] = 17.4
    true = true[true[:, 0] >= bench.frames * 0.55 - 500]
    photons = bench.find(bench.record(true))[0]
    for late in (False, True):
        part, own = (photons["frame"] >= bench.frames * 0.7) == late, (true[:, 0] >= bench.frames * 0.7) == late
        assert bench.score(photons[part], true[own])[2] == pytest.approx(1, abs=0.03)


def test_without_lines_shapes_split_photons_and_the_rest_is_reported(bench):
    true = bench.light(0.03, lines=[(kev, 1) for kev in np.arange(5, 14, 0.05)])
    data = bench.record(true)
    photons, summary = bench.find(data)
    placed, _, number = bench.score(photons, true)
    assert summary["light"]["lines"] == [] and placed > 0.9 and 0.97 < number < 1
    # Each photon that is missing is one of two that were taken for one.
    assert summary["unresolved"] / summary["photons"] == pytest.approx(2 * (1 - number), abs=0.015)
    assert bench.score(bench.find(data, "--method", "matched")[0], true)[0] < placed - 0.15


@pytest.mark.parametrize(("rate", "place"), [(0.15, 40.5), (0.15, 40.0), (1, 40.3)])
def test_a_focus_is_counted_though_its_photons_coincide(bench, rate, place):
    bench.frames, rng = 5000, bench.sensor.rng
    frame = np.repeat(np.arange(bench.frames), rng.poisson(rate, bench.frames))
    true = np.column_stack([frame, rng.normal(place, 0.3, (len(frame), 2)), np.full(len(frame), 8.05)])
    photons, summary = bench.find(bench.record(true), "--energy", "600:")
    assert len(photons) == pytest.approx(len(true), rel=0.01) and summary["tables"]["remedy"] == "shapes-only"
    assert photons["x"].mean() == pytest.approx(true[:, 1].mean(), abs=0.02)
    assert photons["x"].std() == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("flaws", [{}, {"cloud": 0.18}, {"noise": 30}])
def test_lone_photons_keep_their_energy_and_are_placed_as_well_as_by_matched(bench_of, flaws):
    bench = bench_of(**flaws)
    true = bench.light(0.005)
    data, spread = bench.record(true), (1000, 1, 1)
    apart = cKDTree(true[:, :3] * spread).query(true[:, :3] * spread, 2)[0][:, 1] > 4.5
    errors, energies = {}, {}
    for method in ("resolve", "matched"):
        photons = bench.find(data, "--method", method)[0]
        distance, nearest = cKDTree(rows(photons)[:, :3] * spread).query(inside(true[apart])[:, :3] * spread)
        errors[method], energies[method] = np.sqrt(np.mean(distance**2) / 2), photons["energy"][nearest]
    assert errors["resolve"] <= 1.003 * errors["matched"]
    # Clusters round each of their nine values.
    assert (abs(energies["resolve"] - energies["matched"]) < 4.6).mean() > 0.999


def test_a_gain_map_gives_kev_and_masks_and_edges_lose_few_photons(bench):
    true = bench.light(0.05, 200_000)
    masked = bench.sensor.rng.random(SHAPE) < 0.01
    np.save(gain := bench.folder / "gain.npy", bench.sensor.gain)
    np.save(mask := bench.folder / "mask.npy", masked)
    photons, summary = bench.find(bench.record(true), "--gain", gain, "--mask", mask)
    assert summary["light"]["lines"][0]["energy"] == pytest.approx(8.12, abs=0.05)
    found, came = (np.histogram2d(p[:, 2], p[:, 1], SIDE, [(0, SIDE)] * 2)[0] for p in (rows(photons), true))
    edge = np.pad(np.zeros((SIDE - 2, SIDE - 2), bool), 1, constant_values=True)
    assert found[edge & ~masked].sum() == pytest.approx(came[edge & ~masked].sum(), rel=0.03)
    beside = ~masked & (np.roll(masked, 1, 0) | np.roll(masked, -1, 0) | np.roll(masked, 1, 1) | np.roll(masked, -1, 1))
    assert found[beside].sum() == pytest.approx(came[beside].sum(), rel=0.03)
    # A masked pixel's own photons show only by what they spill.
    assert 0.4 < found[masked].sum() / came[masked].sum() < 1


def test_a_frame_that_is_lit_all_over_is_reported(bench):
    true = bench.light(0.02)
    flash = bench.sensor.light(2, 3) + np.array([100, 0, 0, 0])
    true = np.concatenate([true, flash])
    photons, summary = bench.find(bench.record(true))
    assert summary["crowded_frames"] == 2
    bright = (photons["frame"] == 100) | (photons["frame"] == 101)
    assert bench.score(photons[~bright], true[(true[:, 0] != 100) & (true[:, 0] != 101)])[0] > 0.97


def near(points, kev):
    return (abs(inside(points)[:, 3] - kev) < 0.8).sum()


@pytest.mark.parametrize("strong", [12, 17.4])
def test_a_strong_line_leaves_no_ghost_in_a_weak_one(bench, strong):
    true = bench.light(0.03, 100_000, lines=((strong, 0.97), (6.4, 0.03)))
    assert near(rows(bench.find(bench.record(true))[0]), 6.4) == pytest.approx(near(true, 6.4), rel=0.08)


def test_a_line_on_a_continuum_takes_none_of_its_photons(bench):
    true = bench.light(0.01, lines=[(8.05, 200), *((kev, 1) for kev in np.arange(4, 20, 0.05))])
    photons = bench.find(bench.record(true))[0]
    assert 0.975 < bench.score(photons, true)[2] < 1 and near(rows(photons), 8.05) < near(true, 8.05)


@pytest.mark.parametrize("cloud", [0.06, 0.15, 0.3])
def test_photons_of_adjacent_pixels_seldom_come_into_one(bench_of, cloud):
    def pairs(points):
        counts = np.unique(inside(points)[:, :3] // 1, axis=0, return_counts=True)[1]
        return (counts * (counts - 1)).sum()

    bench = bench_of(cloud=cloud)
    true = bench.light(0.03, 100_000)
    photons, summary = bench.find(bench.record(true))
    assert 0.95 < pairs(rows(photons)) / pairs(true) < 1.2 and "crowded_frames" not in summary


def test_a_focus_without_lone_photons_needs_no_flat_field(bench):
    bench.frames, rng = 500, bench.sensor.rng
    frame = np.repeat(np.arange(bench.frames), rng.poisson(8, bench.frames))
    true = np.column_stack([frame, rng.normal(40.3, 0.5, (len(frame), 2)), np.full(len(frame), 8.05)])
    data, image = bench.record(true), bench.folder / "image.npy"
    said = bench.command.run("find", data, "--dark", bench.folder / "dark.npy", "--image", image).stderr
    assert "no lines" not in said and 0.88 < np.load(image).sum() / len(true) < 1.02
