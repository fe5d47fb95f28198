"""Spectra of groups and regions, in keV and with their peaks, against NumPy and the truth of a synthetic sensor."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import wait_for
from scenes import Scenes, step

SHAPE = (32, 48)
RECTANGLES = ("--region", "0:30,2:20", "--region", "20:,:")


def rectangles():
    members = np.zeros((2, *SHAPE), bool)
    members[0, 2:20, :30] = members[1, :, 20:] = True
    return members


def spectra(values, edges):
    values = np.asarray(values, np.float64)
    return np.histogram(values[values < edges[-1]], edges)[0]


def described(path):
    return json.loads(path.with_name(path.name + ".json").read_text())


def line(peaks):
    return max((peak for peak in peaks if not peak.get("noise")), key=lambda peak: peak["counts"])


@pytest.fixture(scope="module")
def run(sluice, reference, tmp_path_factory):
    """A run whose pedestal steps, with its true gains, its energies, its clusters and its photons."""
    folder, scenes = tmp_path_factory.mktemp("spectra"), Scenes(reference, SHAPE)
    names = ("data", "dark", "gain", "holed", "energies", "photons", "photons_kev")
    r = SimpleNamespace(clusters=folder / "clusters.npy", **{name: folder / f"{name}.npy" for name in names})
    r.frames, r.gains = scenes.data(1500, step(1500, 700, 60), scenes.light(1500, 0.006)), scenes.sensor.gain
    r.holes = r.gains.copy()
    r.holes[5, 7], r.holes[9, 25] = np.nan, 0
    for path, array in ((r.data, r.frames), (r.dark, scenes.darks(500)), (r.gain, r.gains), (r.holed, r.holes)):
        np.save(path, array)
    r.raw = (r.data, "--dark", r.dark)
    sluice("energy", *r.raw, "--gain", r.holed, "-o", r.energies)
    sluice("find", *r.raw, "-o", r.clusters, "--photons", r.photons)
    sluice("find", *r.raw, "--gain", r.gain, "--photons", r.photons_kev)
    return r


def test_raw_frames_by_a_table_in_a_map_of_labels(sluice, tmp_path):
    random = np.random.default_rng(1)
    frames, labels = random.integers(0, 110, (60, *SHAPE), np.uint16), random.choice([0, 2, 7, 9], SHAPE)
    delays = random.choice([5, -1, 3], 50)
    np.save(tmp_path / "frames.npy", frames)
    np.save(tmp_path / "labels.npy", labels)
    (tmp_path / "t.csv").write_text("frame,delay\n" + "".join(f"{i},{d}\n" for i, d in enumerate(delays)))
    flags = (tmp_path / "frames.npy", "--bins", 20, "--range", "0:100", "--by", tmp_path / "t.csv")
    summary = sluice("hist", *flags, "--regions", tmp_path / "labels.npy", "-o", out := tmp_path / "out.npy")
    edges, grouped = np.arange(0, 101, 5), [frames[:50][delays == delay] for delay in (-1, 3, 5)]
    want = np.array([[[spectra(own[:, labels == label], edges)] for label in (2, 7, 9)] for own in grouped])
    assert np.load(out).dtype == np.uint64
    np.testing.assert_array_equal(np.load(out), want)
    for said in (summary, described(out)):
        assert [r["name"] for r in said["regions"]] == ["2", "7", "9"]
        assert [g["value"] for g in said["groups"]] == [-1, 3, 5]
        assert (said["frames"], said["ungrouped_frames"], said["in_range"]) == (60, 10, want.sum())
        assert said["outside_regions"] == 50 * (labels == 0).sum()
    sluice("hist", *flags, "-o", out := tmp_path / "pixels.npy")
    assert np.load(out).shape == (3, *SHAPE, 20) and np.load(out).dtype == np.uint32
    np.testing.assert_array_equal(np.load(out)[:, 3, 4], [spectra(own[:, 3, 4], edges) for own in grouped])


def test_frames_with_gains_give_the_spectra_of_their_energies(sluice, run, tmp_path):
    out, energies = tmp_path / "out.npy", np.load(run.energies)
    summary = sluice("hist", *run.raw, "--gain", run.holed, *RECTANGLES, "--by", "cycle=3", "-o", out)
    edges = np.array(described(out)["edges"])
    want = [[[spectra(energies[phase::3, inside], edges)] for inside in rectangles()] for phase in range(3)]
    np.testing.assert_array_equal(np.load(out), want)
    assert summary["unit"] == described(out)["unit"] == "keV"
    assert summary["no_gain"] == 3 * 1500  # one of the two pixels is in both regions
    assert -0.6 < summary["lo"] < -0.3 and 9 < summary["hi"] < 13
    assert len(summary["region_peaks"]) == 2 and len(summary["group_peaks"]) == 3
    assert all(described(out)[key] == summary[key] for key in ("peaks", "region_peaks", "group_peaks"))
    assert sluice("hist", run.energies, "--sensor", "-o", tmp_path / "stored.npy")["unit"] == "keV"


@pytest.mark.parametrize("darks", [True, False])
def test_the_noise_peak_of_frames_lies_at_0_kev(sluice, run, tmp_path, darks):
    data = run.raw if darks else [run.data]
    summary = sluice("hist", *data, "--gain", run.gain, "--sensor", "-o", tmp_path / "out.npy")
    noise = max(summary["peaks"], key=lambda peak: peak["counts"])
    assert np.load(tmp_path / "out.npy").shape == (1, 1, 1000)
    assert abs(noise["position"]) < 0.01 and noise["fwhm"] == pytest.approx(2.355 * 17.5 / 147, rel=0.04)


def test_gain_stages_count_as_their_energies(sluice, tmp_path):
    stage = np.random.default_rng(2).integers(0, 3, (40, 4, 8))
    levels, gains, kev = np.array([3000, 14000, 15000]), np.array([40, -1.5, -0.1]), np.array([12.5, 602, 10010])
    raw = np.rint(levels + gains * kev).astype(np.uint16) | np.array([0, 1, 3], np.uint16) << 14
    np.save(tmp_path / "raw.npy", raw[stage])
    for name, planes in (("levels", levels), ("gains", gains)):
        np.save(tmp_path / f"{name}.npy", np.broadcast_to(planes[:, None, None], (3, 4, 8)).astype(float))
    constants = ("--pedestal", tmp_path / "levels.npy", "--gain", tmp_path / "gains.npy", "--range", "0:20000")
    sluice("hist", tmp_path / "raw.npy", *constants, "--sensor", "-o", tmp_path / "out.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy")[0, 0], spectra(kev[stage], np.arange(0, 20001, 20)))


def test_clusters_take_the_gain_of_each_cell(sluice, run, tmp_path):
    found, out = np.load(run.clusters), tmp_path / "out.npy"
    gains = np.pad(np.where(run.holes > 0, run.holes, np.inf), 1, constant_values=np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(gains, (3, 3))[found["y"], found["x"]]
    kev, has_gain = (found["data"] / windows).sum((1, 2)), np.isfinite(windows[:, 1, 1])
    summary = sluice("hist", run.clusters, "--gain", run.holed, *RECTANGLES, "--by", "block=600", "-o", out)
    inside, edges = rectangles()[:, found["y"], found["x"]], described(out)["edges"]
    want = [[[spectra(kev[has_gain & own & (found["frame"] // 600 == g)], edges)] for own in inside] for g in range(3)]
    np.testing.assert_array_equal(np.load(out), want)
    assert summary["no_gain"] == (inside & ~has_gain).sum() > 0
    assert summary["outside_regions"] == (~inside.any(0)).sum()


def test_photons_take_the_gain_of_their_pixel(sluice, run, tmp_path):
    found, out = np.load(run.photons), tmp_path / "out.npy"
    sluice("hist", run.photons, "--gain", run.gain, "--sensor", "--by", "cycle=2", "-o", out)
    kev = found["energy"] / run.gains[found["y"].astype(int), found["x"].astype(int)]
    want = [[[spectra(kev[found["frame"] % 2 == phase], described(out)["edges"])]] for phase in range(2)]
    np.testing.assert_array_equal(np.load(out), want)
    assert np.load(out).dtype == np.uint32


@pytest.mark.parametrize("kind", ["clusters", "photons", "photons_kev"])
def test_copper_reads_its_energy(sluice, run, tmp_path, kind):
    flags = (getattr(run, kind), "--sensor", *(() if kind == "photons_kev" else ("--gain", run.gain)))
    summary = sluice("hist", *flags, "-o", tmp_path / "out.npy")
    peak = line(summary["peaks"])
    assert summary["unit"] == "keV" and peak["position"] == pytest.approx(8.05, rel=0.004)
    assert 0 < peak["position_error"] < 0.02 and 0 < peak["fwhm_error"] < 0.05
    assert peak["fwhm"] == pytest.approx(2.355 * np.hypot(3 * 17.5 / 147, 0.058), rel=0.06)
    text = sluice.run("hist", *flags, "-o", tmp_path / "again.npy").stdout
    assert "Peak at 8.0" in text and " keV, FWHM " in text


def test_merge_report_and_fit_take_spectra_in_groups(sluice, run, tmp_path):
    flags = (run.photons_kev, "--sensor", "--by", "cycle=2", "--range", "6:12", "--bins", 200)
    whole = sluice("hist", *flags, "-o", tmp_path / "whole.npy")
    for name, frames in (("a", ":701"), ("b", "701:")):
        sluice("hist", *flags, "--frames", frames, "-o", tmp_path / f"{name}.npy")
    merged = sluice("merge", tmp_path / "a.npy", tmp_path / "b.npy", "-o", tmp_path / "merged.npy")
    assert (merged["peaks"], merged["group_peaks"]) == (whole["peaks"], whole["group_peaks"])
    for path in (tmp_path / "merged.npy", run.photons_kev):
        (section,) = sluice("report", path, "-o", tmp_path / "report.html", "--force")["sections"]
        assert line(section["peaks"])["position"] == pytest.approx(8.05, rel=0.004)

    out = tmp_path / "frames.npy"
    sluice("hist", *run.raw, "--gain", run.gain, *RECTANGLES, "--by", "cycle=3", "--range", "-0.3:0.3", "-o", out)
    sluice("fit", out, "--model", "Gaussian", "-o", tmp_path / "fits.npy")
    np.testing.assert_allclose(np.load(tmp_path / "fits.npy")["sigma"], np.full((3, 2, 1), 17.5 / 147), rtol=0.04)


def test_what_cannot_be_right_is_refused(sluice, run, tmp_path):
    out = tmp_path / "out.npy"
    np.save(small := tmp_path / "small.npy", run.gains[:5])
    for flags, message in (
        ((run.photons_kev, "--gain", run.gain), "in keV already"),
        ((run.energies, "--gain", run.gain), "calibrated"),
        ((run.clusters, "--gain", small), "5x48"),
        ((*run.raw, "--gain", small), "5x48"),
        ((*run.raw, "--gain", run.gain, "--gate", 1), "--gate does not go with --gain"),
        ((run.data, "--sensor", *RECTANGLES), "either --sensor or regions"),
        ((run.data, "--by", "cycle=1000000"), "6144.0 GB"),
        ((run.clusters, "--by", "cycle=1000000"), "6144.0 GB"),
    ):
        assert message in sluice.fails("hist", *flags, "-o", out)
        assert not out.exists()
    for flags, message in (
        (("--by", "cycle=1"), "without --by"),
        (RECTANGLES, "of regions"),
        (("--gain", run.gain), "in keV already"),
    ):
        sluice("hist", run.clusters, *flags, "--bins", 50, "-o", out, "--force")
        assert message in sluice.fails("calibrate", out, "--energy", "Cu", "-o", tmp_path / "gain.npy")


def test_live_gives_the_same_bytes(beamline, sluice, run, tmp_path):
    flags = ("--dark", run.dark, "--gain", run.holed, *RECTANGLES, "--by", "block=400")
    offline = sluice("hist", run.data, *flags, "-o", tmp_path / "offline.npy")
    live, publisher = beamline.live("--once", "--buffer", 4096, "--stage", "hist", *flags, "-o", "live.npy")
    publisher.acquire(run.frames, 0)
    result = live.finish()["acquisitions"][0]["result"]
    assert (tmp_path / "live.npy").read_bytes() == (tmp_path / "offline.npy").read_bytes()
    assert all(result[key] == offline[key] for key in ("lo", "hi", "regions", "no_gain", "peaks", "group_peaks"))


def test_a_stream_that_is_killed_leaves_its_checkpoint(beamline, sluice, run, tmp_path):
    flags = ("--dark", run.dark, "--gain", run.gain, "--sensor", "--by", "block=400", "--range", "-1:12")
    live, publisher = beamline.live("--buffer", 4096, "--stage", "hist", *flags, "-o", "live.npy")
    publisher.acquire(run.frames, 0, end=False)
    wait_for(lambda: any(b'"count":1500' in path.read_bytes() for path in tmp_path.glob("live.npy*.journal")), 30)
    live.process.kill()
    live.process.wait()
    sluice("salvage", tmp_path)
    sluice("hist", run.data, *flags, "-o", tmp_path / "offline.npy")
    assert [group["frames"] for group in described(tmp_path / "live.npy")["groups"]] == [400, 400, 400, 300]
    assert (tmp_path / "live.npy").read_bytes() == (tmp_path / "offline.npy").read_bytes()


def test_python_gives_and_keeps_the_same(command, run, tmp_path):
    import sluice

    summary = command("hist", *run.raw, "--gain", run.holed, *RECTANGLES, "--by", "cycle=2", "-o", tmp_path / "a.npy")
    boxes = [((0, 30), (2, 20)), ((20, None), (None, None))]
    with pytest.warns(sluice.DataWarning, match="3000 pixel values have no gain"):
        made = sluice.histogram(run.frames, dark=np.load(run.dark), gain=run.holes, region=boxes, by="cycle=2")
    made.save(tmp_path / "b.npy")
    assert (tmp_path / "a.npy").read_bytes() == (tmp_path / "b.npy").read_bytes()
    for h in (made, sluice.Histogram.load(tmp_path / "b.npy")):
        assert h.counts.shape == (2, 2, 1, 1000) and h.unit == "keV" and h.regions == summary["regions"]
        assert list(h.groups.frames) == [750, 750] and h.totals["no_gain"] == summary["no_gain"]
        assert [h.peaks, h.region_peaks, h.group_peaks] == [summary[k + "peaks"] for k in ("", "region_", "group_")]
    sluice.histogram(run.photons_kev, sensor=True, by="cycle=2").save(tmp_path / "photons.npy")
    for peaks in sluice.Histogram.load(tmp_path / "photons.npy").group_peaks:
        assert line(peaks)["position"] == pytest.approx(8.05, rel=0.004)
    lists = sluice.histogram(np.load(run.clusters), gain=run.gains, regions=np.ones(SHAPE))
    assert line(lists.peaks)["position"] == pytest.approx(8.05, rel=0.004)
    with pytest.raises(sluice.Error, match="keV already"):
        sluice.calibrate(sluice.histogram(run.clusters, gain=run.gains, bins=50), energy=8.05)
