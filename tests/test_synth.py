"""The flaws of synthetic runs, through Python and the command."""

import numpy as np
import pytest


def test_python_and_the_command_write_the_same_flawed_run(command, tmp_path):
    import sluice

    sizes = {"frames": 40, "darks": 4, "photons": 10, "shutter": 10, "hot_pixels": 2, "noisy_pixels": 3, "offset": -30}
    run = sluice.synth(tmp_path / "a", shape=(8, 12), lines={1180: 3, 1305.5: 1}, steps={20: -40}, **sizes)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in sizes.items()]
    command("synth", "-o", tmp_path / "b", "--shape=8x12", "--lines=1180:3,1305.5:1", "--steps=20:-40", *flags)
    for file in (tmp_path / "b").iterdir():
        assert file.read_bytes() == (tmp_path / "a" / file.name).read_bytes()

    truth = np.load(run.truth)
    assert len(truth) == 300 and truth["frame"].min() == 11 and set(truth["energy"]) == {1180, 1305.5}
    assert np.bincount(np.load(run.bad_pixels).ravel()).tolist() == [91, 2, 3]
    with pytest.raises(sluice.Error, match="must be a dict"):
        sluice.synth(tmp_path / "c", lines=[1180])


def test_a_scan_states_its_steps_and_counts_above_each_threshold(command, tmp_path):
    import sluice

    run = sluice.synth(tmp_path, shape=(8, 8), frames=125, darks=1, cloud=0.02, scan=(800, 1400, 100))
    report = command("sum", run.data, "--by", "step", "-o", tmp_path / "sums.npy")
    assert [(group["value"], group["frames"]) for group in report["groups"]] == [(v, 17) for v in range(800, 1401, 100)]
    counted = np.load(tmp_path / "sums.npy").sum((1, 2)) / (17 * 256)
    assert (counted[:4] > 0.85).all() and 0.05 < counted[4] < 0.2 and (counted[5:] == 0).all()


def test_a_raster_has_a_table_and_two_elements(library, tmp_path):
    import sluice

    run = sluice.synth(tmp_path, shape=(8, 8), frames=100, darks=1, photons=40, raster=(5, 10))
    table, truth = np.genfromtxt(run.raster, delimiter=",", names=True, dtype=int), np.load(run.truth)
    assert table["frame"].tolist() == list(range(1, 101))
    maps = np.zeros((2, 5, 10))
    point = table[truth["frame"] - 1]
    np.add.at(maps, ((truth["energy"] == 1180).astype(int), point["y"], point["x"]), 1)
    assert maps[:, 2, [0, 3, 6, 7]].tolist() == [[4, 40, 40, 4], [4, 4, 40, 40]]
