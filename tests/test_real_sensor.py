"""Default flags give the right answer on the reference sensor, which is synthetic and shares no code with Sluice."""

import functools
import json

import numpy as np
import pytest
from helpers import unpack
from scenes import ADU_PER_KEV, K_ALPHA, Peak, Scenes, peak_of, step

SHAPE = ROWS, COLS = 48, 64
GROUPS = {"row": (1, COLS), "column": (ROWS, 1), "24x16": (24, 16)}
FULL_ADC = 16383


@pytest.fixture(scope="module")
def scenes(reference):
    return Scenes(reference, SHAPE)


@pytest.fixture(scope="module")
def darks(scenes):
    return scenes.darks()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("scenes")


@pytest.fixture(scope="module")
def run(sluice, folder):
    """Runs a stage on frames and on darks, if there are any. It returns the output and the report."""

    def run(stage, data, darks, *flags, through=sluice):
        np.save(folder / "data.npy", data)
        if darks is not None:
            np.save(folder / "dark.npy", darks)
            flags += "--dark", folder / "dark.npy"
        report = through(stage, folder / "data.npy", *flags, "-o", folder / "out.npy", "--force")
        return (np.load(folder / "out.npy"), report) if through is sluice else report

    return run


@pytest.fixture(scope="module")
def gain(scenes, folder):
    np.save(folder / "true_gain.npy", scenes.sensor.gain)
    return "--gain", folder / "true_gain.npy"


@pytest.fixture(scope="module")
def clean(scenes, darks, run):
    """The clusters of so many frames without a flaw, by the plain rule, which is right for them."""
    return functools.cache(lambda frames: run("find", scenes.data(frames), darks, "--threshold", "fixed")[0])


@pytest.fixture
def judge(run, clean, record_property):
    """Checks the frames [first, end) against the clean run, and returns the corrections."""

    def judge(data, darks, first=0, end=np.inf):
        found, report = run("find", data, darks)
        off = peak_of(found, first, end).against(peak_of(clean(len(data)), first, end))
        record_property("off", tuple(off))
        assert off.is_right(), off
        assert report["corrections"]["hot"] == [] and report["health"]["hot"]["count"] == 0
        return report["corrections"]

    return judge


@pytest.mark.parametrize("offset", [30, -30, 300, -300])
def test_darks_above_or_below_the_data(scenes, darks, judge, offset):
    assert judge(scenes.data(500, offset), darks)["offset"] == pytest.approx(offset, abs=1)


@pytest.mark.parametrize("height", [40, -40, 200, -200])
def test_a_step_in_mid_run(scenes, darks, judge, height):
    assert judge(scenes.data(1000, step(1000, 500, height)), darks, 500)["drift"] == pytest.approx(height, abs=1)


@pytest.mark.parametrize("rate", [0.004, -0.004, 0.02, -0.02])
def test_drift(scenes, darks, judge, rate):
    corrections = judge(scenes.data(3500, scenes.drift(3500, rate)), darks, 3000)
    assert corrections["drift"] == pytest.approx(3500 * rate, rel=0.06)


@pytest.mark.parametrize("first", [0, 1000])
def test_each_pixel_has_moved_since_the_darks(scenes, darks, judge, first):
    judge(scenes.data(1500, scenes.scatter(50)), darks, first, first + 500)


def test_each_pixel_jumps_in_mid_run(scenes, darks, judge):
    assert judge(scenes.data(1500, step(1500, 200, 1) * scenes.scatter(50)), darks, 1000)["restarts"] > 0


@pytest.mark.parametrize("sigma", [8, 50])
@pytest.mark.parametrize("name", GROUPS)
def test_the_readout_wanders(scenes, judge, name, sigma):
    darks = scenes.darks(shift=scenes.wander(1000, sigma, GROUPS[name], draw=1))
    corrections = judge(scenes.data(500, scenes.wander(500, sigma, GROUPS[name])), darks)
    assert corrections["common_mode"] == name and corrections["common_mode_rms"] == pytest.approx(sigma, rel=0.1)


@pytest.mark.parametrize("flux", [0.01, 0.1])
def test_darks_that_saw_photons(scenes, judge, flux):
    assert abs(judge(scenes.data(500), scenes.darks(flux=flux))["offset"]) < 2


@pytest.mark.parametrize("frames", [500, 1500])
def test_no_darks(scenes, judge, frames):
    assert judge(scenes.data(frames), None, 0, 500)["common_mode"] == "none"


def test_a_sensor_without_a_common_mode_keeps_its_width(scenes, darks, run, clean):
    found, report = run("find", scenes.data(1500), darks)
    off = peak_of(found).against(peak_of(clean(1500)))
    assert off.is_right() and off.width < 0.01
    assert report["corrections"]["common_mode"] == "none" and not report["warnings"]


def test_the_common_mode_can_be_left_in(scenes, run, clean):
    darks = scenes.darks(shift=scenes.wander(1000, 12, GROUPS["row"], draw=1))
    found, report = run("find", scenes.data(500, scenes.wander(500, 12, GROUPS["row"])), darks, "--common-mode", "none")
    assert report["corrections"]["common_mode"] == "none" and peak_of(found).against(peak_of(clean(500))).width > 0.1


@pytest.mark.parametrize("flux", [0.3, 0.5])
def test_darks_too_bright_to_see_through_are_refused(sluice, scenes, run, flux):
    assert "darks are too bright" in run("find", scenes.data(20), scenes.darks(300, flux=flux), through=sluice.fails)


@pytest.mark.parametrize("kev", [1, 1.5])
def test_weak_photons_do_not_raise_the_threshold(reference, run, kev):
    scenes, frames = Scenes(reference, (24, 24)), 20_000
    data, darks = scenes.data(frames, photons=scenes.light(frames, 0.05, lines=((kev, 1),))), scenes.darks()
    found, fixed = (run("find", data, darks, *flags)[0]["frame"] for flags in ([], ["--threshold", "fixed"]))
    shares = np.bincount(found.astype(int) // 2000) / np.bincount(fixed.astype(int) // 2000)
    assert len(shares) == 10 and shares.min() >= 0.97, shares


@pytest.mark.parametrize("stage", ["hist", "find"])
def test_gains_under_drift(sluice, reference, run, folder, stage):
    scenes, frames = Scenes(reference, (16, 24), cloud=0.15), 16_000
    flags = ["--bins", 250, "--range", "-200:1800"] if stage == "hist" else []

    def gains(shift, *rule):
        run(stage, scenes.data(frames, shift), scenes.darks(), *flags, *rule)
        sluice("calibrate", folder / "out.npy", "--energy", 8.05, "-o", folder / "gains.npy", "--force")
        return np.load(folder / "gains.npy")[1:-1, 1:-1]

    clean = gains(0, "--threshold", "fixed")
    assert np.nanmedian(clean / scenes.sensor.gain[1:-1, 1:-1]) == pytest.approx(1, abs=0.02)
    for rate in (0.004, -0.02):
        ratios = gains(scenes.drift(frames, rate)) / clean
        assert np.isfinite(ratios).mean() > 0.95 and np.nanmedian(ratios) == pytest.approx(1, abs=0.004)


@pytest.fixture(scope="module", params=["lit darks", "no darks"])
def flawed(request, scenes):
    """1500 frames with an offset, drift, a step and wandering rows, and their darks."""
    shift = 120 + scenes.drift(1500, 0.02) + step(1500, 1100, -80) + scenes.wander(1500, 20, GROUPS["row"])
    darks = scenes.darks(shift=scenes.wander(1000, 20, GROUPS["row"], draw=1), flux=0.05)
    return scenes.data(1500, shift), None if request.param == "no darks" else darks


def test_hist_has_the_pedestal_of_find(scenes, darks, run, flawed):
    def noise_and_photons(counts):
        spectrum, centres = counts.sum((0, 1)), np.arange(-99, 1500, 2)
        noise, photons = abs(centres) < 60, centres > 600
        mean = np.average(centres[noise], weights=spectrum[noise])
        width = np.average((centres[noise] - mean) ** 2, weights=spectrum[noise]) ** 0.5
        return mean, width, spectrum[photons].sum(), np.average(centres[photons], weights=spectrum[photons])

    flags = "--bins", 800, "--range", "-100:1500"
    counts, report = run("hist", *flawed, *flags, "--threshold", "auto")
    mean, *rest = noise_and_photons(counts)
    clean_mean, *clean = noise_and_photons(run("hist", scenes.data(1500), darks, *flags, "--gate", 0)[0])
    assert abs(mean - clean_mean) < 0.5 and report["corrections"]["common_mode"] == "row"
    assert (abs(np.divide(rest, clean) - 1) < [0.05, 0.02, 0.004]).all(), (rest, clean)


def test_energy_has_the_pedestal_of_find(scenes, darks, run, gain, flawed):
    kev, report = run("energy", *flawed, *gain)
    error = (kev - run("energy", scenes.data(1500), darks, *gain, "--threshold", "fixed")[0]) * ADU_PER_KEV
    # Nine pixels of a cluster add their offsets, and 0.4% of a photon is 4.7 ADU.
    assert abs(error[1100:].mean()) < 0.5 and abs(error[:500].mean()) < 0.5 and error.std() < 0.3 * 17.5
    assert report["corrections"]["common_mode"] == "row"


def test_events_have_the_pedestal_of_find(scenes, darks, run, flawed):
    events, report = run("events", *flawed)
    clean = run("events", scenes.data(1500), darks, "--threshold", "fixed")[0]
    off = Peak.of(events["energy"]).against(Peak.of(clean["energy"]))
    assert off.is_right() and report["corrections"]["common_mode"] == "row", off


@pytest.mark.parametrize("with_darks", [True, False])
@pytest.mark.parametrize("kind", ["spot", "line"])
def test_focused_light_is_not_hot(scenes, darks, run, folder, kind, with_darks):
    random, frames = np.random.default_rng(1), 1500
    count = {"spot": frames // 3, "line": 6 * frames}[kind]
    y = random.normal(20.5, 0.3, count) if kind == "spot" else random.uniform(0, ROWS, count)
    focused = np.column_stack([random.integers(0, frames, count), random.normal(30.5, 0.3, count), y, [8.05] * count])
    data = scenes.data(frames, photons=np.concatenate([focused, scenes.light(frames, 0.001)]))
    fixed = run("find", data, darks, "--threshold", "fixed")[0]
    found, report = run("find", data, darks if with_darks else None, "--write-mask", folder / "mask.npy")
    assert report["corrections"]["hot"] == [] and not np.load(folder / "mask.npy").any()
    off = peak_of(found[abs(found["x"] - 30) < 2]).against(peak_of(fixed[abs(fixed["x"] - 30) < 2]))
    assert off.is_right(), off


def spoilt(frames, kind, first=0):
    """From a frame on, the pixel at x=20, y=10 fires in a fifth of them, or has ten times the noise."""
    random, frames = np.random.default_rng(len(frames)), frames.copy()
    count = len(frames) - first
    extra = K_ALPHA * (random.random(count) < 0.2) if kind == "flickering" else random.normal(0, 175, count)
    frames[first:, 10, 20] = frames[first:, 10, 20] + extra
    return frames


def frames_with_a_cluster_there(clusters):
    return clusters["frame"][(clusters["x"] == 20) & (clusters["y"] == 10)]


@pytest.mark.parametrize("kind", ["flickering", "noisy"])
def test_a_pixel_that_is_bad_in_the_darks_is_masked_from_the_start(scenes, darks, run, gain, kind):
    data, darks = spoilt(scenes.data(500), kind), spoilt(darks, kind)
    found, report = run("find", data, darks)
    assert len(frames_with_a_cluster_there(found)) == 0 and report["corrections"]["hot"] == [{"x": 20, "y": 10}]
    kev, report = run("energy", data, darks, *gain)
    assert np.isnan(kev[:, 10, 20]).all() and np.isnan(kev).sum() == report["corrections"]["hot_values"] == 500

    kev, report = run("energy", data, darks, *gain, "--keep-hot")
    assert np.isfinite(kev).all() and report["corrections"]["hot_kept"] and len(report["corrections"]["hot"]) == 1
    if kind == "flickering":
        assert len(frames_with_a_cluster_there(run("find", data, darks, "--keep-hot")[0])) > 80


@pytest.mark.parametrize("kind", ["flickering", "noisy"])
def test_a_pixel_that_goes_bad_is_masked_within_500_frames(scenes, darks, run, gain, kind):
    data = spoilt(scenes.data(1500), kind, first=300)
    found, report = run("find", data, darks)
    assert 300 < frames_with_a_cluster_there(found).max() < 800 and report["corrections"]["hot"] == [{"x": 20, "y": 10}]
    photons, report = run("energy", data, darks, *gain, "--photon-energy", 8.05)
    assert np.isfinite(photons[:300]).all() and np.isnan(photons[800:, 10, 20]).all()
    assert np.isnan(photons).sum() == report["corrections"]["hot_values"]
    assert (frames_with_a_cluster_there(run("find", data, darks, "--keep-hot")[0]) >= 800).sum() > 100


@pytest.mark.parametrize(("detector", "value"), [("moench", FULL_ADC), ("jungfrau", FULL_ADC), ("jungfrau", 0xC000)])
def test_a_saturated_value_is_never_a_plausible_energy(scenes, darks, run, gain, detector, value):
    data, frames = scenes.data(200), np.arange(7, 200, 20)
    places = frames, 3 + frames // 5, 5 + frames // 4
    data[places] = value
    kev, report = run("energy", data, darks, *gain, "--detector", detector)
    assert np.isnan(kev[places]).all() and np.isnan(kev).sum() == report["nan"]["saturated"] == 10

    found, report = run("find", data, darks, "--detector", detector)
    assert report["corrections"]["saturated_values"] == 10
    for frame, y, x in zip(*places, strict=True):
        covering = (found["frame"] == frame) & (abs(found["x"] - x) <= 1) & (abs(found["y"] - y) <= 1)
        assert covering.any() and (found["data"][covering].sum((1, 2)) > 100 * FULL_ADC).all()


@pytest.fixture(scope="module")
def diffraction(scenes):
    return scenes.data(300, photons=scenes.light(300, 1.6))


def test_find_says_that_the_flux_is_too_high(sluice, darks, run, diffraction):
    warnings = " ".join(run("find", diffraction, darks)[1]["warnings"])
    refusal = run("find", diffraction, None, through=sluice.fails)
    for said in (warnings, refusal):
        assert "flux is too high" in said and "energy" in said and "new darks" not in said


def test_energy_keeps_the_pedestal_fixed_at_a_high_flux(sluice, darks, run, gain, diffraction):
    kev, report = run("energy", diffraction, darks, *gain)
    assert report["corrections"]["bright_frames"] == 300 and report["corrections"]["hot"] == []
    assert kev.mean() == pytest.approx(1.6 * (0.88 * 8.05 + 0.12 * 8.905), rel=0.004)
    assert "pedestal stayed fixed" in run("energy", diffraction, darks, *gain, through=sluice.run).stdout


@pytest.mark.parametrize("name", ["single", "double"])
def test_measured_jungfrau_darks_have_their_common_mode_corrected(sluice, testdata, tmp_path, name):
    master = unpack(testdata, "public/aare_jungfrau", tmp_path) / f"jungfrau_{name}_master_0.json"
    np.save(tmp_path / "one.npy", np.ones((512, 1024)))

    def adu(*flags):
        flags += "--gain", tmp_path / "one.npy", "-o", tmp_path / "adu.npy", "--force"
        return sluice("energy", master, "--dark", master, *flags), np.load(tmp_path / "adu.npy")

    (_, plain), (report, corrected) = adu("--threshold", "fixed"), adu()
    assert report["corrections"]["common_mode"] != "none", json.dumps(report["corrections"])
    wander, left = (np.nanmean(each, (1, 2)).std() for each in (plain, corrected))
    assert wander > 10 and left < 0.05 * wander
    assert np.nanstd(corrected) ** 2 < np.nanvar(plain) - 0.9 * wander**2 and np.isnan(corrected).mean() < 0.01


@pytest.mark.parametrize(("kev", "warned"), [(0.5, True), (1, True), (4, False), (8.05, False)])
def test_energy_names_light_that_its_pedestal_takes(sluice, scenes, darks, run, gain, kev, warned):
    data = scenes.data(1000, photons=scenes.light(1000, 0.05, lines=((kev, 1),)))
    found, fixed = (run("energy", data, darks, *gain, *flags)[0].mean() for flags in ([], ["--threshold", "fixed"]))
    assert (found < 0.99 * fixed) == warned
    assert ("photons are so weak" in run("energy", data, darks, *gain, through=sluice.run).stderr) == warned
