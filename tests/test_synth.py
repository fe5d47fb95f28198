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
