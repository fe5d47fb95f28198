"""Energies, pedestals and switching counts beside aare's."""

import json

import aare
import h5py
import numpy as np
import pytest
import tifffile
from aare.calibration import load_calibration
from helpers import unpack

SHAPE = (24, 45)
MODULE = (512, 1024)
BITS = np.array([0, 0x4000, 0xC000], dtype=np.uint16)
LEVELS = np.array([3000.0, 14000.0, 15000.0])
PLAIN = ("--threshold", "fixed")  # as in aare, whose pedestal stays and which marks no saturated value
GAINS = np.array([40.0, -1.5, -0.1, 100.0])


def spread(rng, typical, shape):
    return typical[:, None, None] * rng.uniform(0.95, 1.05, (len(typical), *shape))


def saved(path, array):
    np.save(path, array)
    return path


class Run:
    """Darks with each gain forced, and data in which a tenth of the values have switched."""

    def __init__(self, folder):
        rng = np.random.default_rng(4)
        levels = spread(rng, LEVELS, SHAPE)
        self.darks = [
            rng.normal(levels[s], 12, (n, *SHAPE)).astype(np.uint16) | BITS[s] for s, n in enumerate((120, 30, 20))
        ]
        self.pedestal = aare.calculate_pedestal(np.concatenate(self.darks))
        self.gain = spread(rng, GAINS[:3], SHAPE)
        stages = rng.choice(3, (25, *SHAPE), p=(0.9, 0.05, 0.05))
        self.data = rng.integers(0, 0x3FFF, stages.shape, dtype=np.uint16) | BITS[stages]
        self.files = {name: saved(folder / f"{name}.npy", getattr(self, name)) for name in ("data", "pedestal", "gain")}

    def energy(self, sluice, out, *flags, **files):
        files = self.files | files
        return sluice(
            "energy", files["data"], "--pedestal", files["pedestal"], "--gain", files["gain"], "-o", out, *flags
        )


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path)


def aare_energy(data, pedestal, gain, dtype=np.float32):
    return aare.apply_calibration(data, pd=np.ascontiguousarray(pedestal, dtype), cal=np.ascontiguousarray(gain, dtype))


@pytest.mark.parametrize("one_run", [True, False])
def test_one_pedestal_serves_energy_and_find(sluice, run, tmp_path, one_run):
    forced_first = [np.concatenate(run.darks[::-1])] if one_run else run.darks[::-1]
    darks = [saved(tmp_path / f"dark{i}.npy", frames) for i, frames in enumerate(forced_first)]
    ours = tmp_path / "ours.npy"
    report = sluice("pedestal", *darks, "--detector", "jungfrau", "-o", ours)
    assert [stage["frames"] for stage in report["stages"]] == [120, 30, 20]
    assert json.loads((tmp_path / "ours.npy.json").read_text())["planes"][3:] == ["g0", "g1", "g2"]
    np.testing.assert_array_equal(np.load(ours)[3:], run.pedestal)

    run.energy(sluice, tmp_path / "keV.npy", *PLAIN, pedestal=ours)
    np.testing.assert_array_equal(np.load(tmp_path / "keV.npy"), aare_energy(run.data, run.pedestal, run.gain))

    find = ("find", run.files["data"], "--detector", "jungfrau")
    assert sluice(*find, "--pedestal", ours, "-o", tmp_path / "a.clust")["clusters"] > 0
    sluice(*find, "--dark", saved(tmp_path / "g0.npy", run.darks[0]), "-o", tmp_path / "b.clust")
    assert (tmp_path / "a.clust").read_bytes() == (tmp_path / "b.clust").read_bytes()


def test_energies_and_switches(sluice, run, tmp_path):
    report = run.energy(sluice, tmp_path / "keV.npy", "--write-switches", tmp_path / "switches.npy")
    ours, switches = np.load(tmp_path / "keV.npy"), aare.count_switching_pixels(run.data)
    assert ours.dtype == np.float32
    np.testing.assert_array_equal(ours, aare_energy(run.data, run.pedestal, run.gain))
    np.testing.assert_allclose(ours, aare_energy(run.data, run.pedestal, run.gain, np.float64), rtol=3e-7, atol=0.006)
    np.testing.assert_array_equal(np.load(tmp_path / "switches.npy"), switches)
    assert (report["switched_pixels"], report["switching_pixels"]) == (switches.sum(), np.count_nonzero(switches))
    assert not any(report["nan"].values())

    run.energy(sluice, tmp_path / "photons.tif", "--photon-energy", 8.05)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "photons.tif"), np.rint(ours / np.float32(8.05)).clip(0))


def test_what_aare_gives_a_number_is_nan_and_counted(sluice, run, tmp_path):
    data, gain = run.data.copy(), run.gain.copy()
    data[0, 0, :3], data[1, 1, :2], data[:, 2, 0], gain[0, 2, 0] = 0xFFFF, 0x8123, 3500, 0
    without_g2 = aare.calculate_pedestal(np.concatenate(run.darks[:2]))
    files = {
        name: saved(tmp_path / f"odd_{name}.npy", a)
        for name, a in (("data", data), ("gain", gain), ("pedestal", without_g2))
    }
    report = run.energy(sluice, tmp_path / "keV.npy", **files)
    in_g2 = np.count_nonzero((data >= 0xC000) & (data != 0xFFFF))
    assert report["nan"] == {
        "masked": 0,
        "lost": 0,
        "absent": 3,
        "invalid_stage": 2,
        "saturated": 0,
        "no_pedestal": in_g2,
        "no_gain": len(data),
    }
    unknown = data >= 0x8000
    unknown[:, 2, 0] = True
    np.testing.assert_array_equal(
        np.load(tmp_path / "keV.npy"), np.where(unknown, np.nan, aare_energy(data, without_g2, gain))
    )


def test_darks_with_gain_bits_need_their_detector(sluice, run, tmp_path):
    darks = saved(tmp_path / "darks.npy", np.concatenate(run.darks))
    assert any(
        "--detector jungfrau" in warning for warning in sluice("pedestal", darks, "-o", tmp_path / "p.npy")["warnings"]
    )


def test_plain_constants_serve_any_detector(sluice, run, tmp_path):
    gain = run.gain[0].copy()
    gain[3, 4] = np.nan
    darks = run.darks[0] + 20000  # all 16 bits are the value
    sluice("pedestal", saved(tmp_path / "darks.npy", darks), "-o", tmp_path / "p.npy")
    files = {"pedestal": tmp_path / "p.npy", "gain": saved(tmp_path / "g.npy", gain)}
    report = run.energy(sluice, tmp_path / "keV.h5", *PLAIN, **files)
    assert (report["nan"]["no_gain"], report["switched_pixels"]) == (len(run.data), 0)
    with h5py.File(tmp_path / "keV.h5") as file:
        ours = file[sluice("info", tmp_path / "keV.h5")["details"]["dataset"]][:]
    np.testing.assert_array_equal(ours, (run.data - darks.mean(axis=0).astype(np.float32)) / gain.astype(np.float32))


def psi_file(path, seed):
    spread(np.random.default_rng(seed), GAINS, MODULE).tofile(path)
    return path


@pytest.mark.parametrize("hg0", [False, True])
def test_a_measured_run_with_a_psi_gain_file(sluice, testdata, tmp_path, hg0):
    master = unpack(testdata, "public/aare_jungfrau", tmp_path) / "jungfrau_single_master_0.json"
    with aare.File(master) as file:
        raw = file.read_n(file.total_frames)
    gain, pedestal, out = psi_file(tmp_path / "gainMaps_M1.bin", 1), tmp_path / "p.npy", tmp_path / "keV.npy"
    sluice("pedestal", master, "-o", pedestal)
    theirs = aare.calculate_pedestal(raw)
    np.testing.assert_array_equal(np.nan_to_num(np.load(pedestal)[3:]), theirs)

    report = sluice("energy", master, "--pedestal", pedestal, "--gain", gain, "-o", out, *PLAIN, *["--hg0"] * hg0)
    ours = np.load(out)
    known = ~np.isnan(ours)
    assert known.mean() > 0.999
    assert sum(report["nan"].values()) == np.count_nonzero(~known)
    np.testing.assert_array_equal(ours[known], aare_energy(raw, theirs, load_calibration(gain, hg0))[known])
    before, after = sluice("info", master), sluice("info", out)
    assert after["first_frame"] == before["first_frame"]
    assert before["detector"] == "jungfrau"
    assert not after.get("detector")


@pytest.mark.parametrize(
    ("name", "grid"),
    [("jungfrau_2x2_2if", (2, 2)), ("jungfrau_2mod_roi_second_only", (2, 1)), ("jungfrau_roi", (1, 1))],
)
def test_each_module_gets_its_own_gains(sluice, testdata, tmp_path, name, grid):
    master = unpack(testdata, f"receiver/{name}", tmp_path) / "run_master_0.json"
    sluice("convert", master, "-o", tmp_path / "raw.npy")
    raw = np.load(tmp_path / "raw.npy")
    files = [psi_file(tmp_path / f"M{module}.bin", module) for module in range(grid[0] * grid[1])]
    gain = np.block([[load_calibration(files[x * grid[0] + y]) for x in range(grid[1])] for y in range(grid[0])])
    if roi := sluice("info", master)["details"].get("roi"):
        gain = gain[:, roi["y_start"] : roi["y_end"], roi["x_start"] : roi["x_end"]]
    pedestal = np.broadcast_to(LEVELS[:, None, None], gain.shape)
    flags = ["--pedestal", saved(tmp_path / "p.npy", pedestal), *(word for file in files for word in ("--gain", file))]
    expected = np.where((raw == 0xFFFF) | (raw >> 14 == 2), np.nan, aare_energy(raw, pedestal, gain))
    for data in (master, tmp_path / "raw.npy"):
        sluice("energy", data, *flags, *PLAIN, "-o", tmp_path / "keV.npy", "--force")
        np.testing.assert_array_equal(np.load(tmp_path / "keV.npy"), expected)
    sluice("energy", master, *flags, "-o", tmp_path / "keV.npy", "--force")
    saturated = np.isin(raw, (0x3FFF, 0x4000, 0xC000))
    np.testing.assert_array_equal(np.load(tmp_path / "keV.npy"), np.where(saturated, np.nan, expected))
