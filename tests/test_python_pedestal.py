"""A Pedestal carries all that the self-correcting pedestal starts from, and takes the changes that a user makes."""

import copy
import dataclasses
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import sluice
import sluice.aare

# The flaws here are meant, and so are the warnings about them.
pytestmark = pytest.mark.filterwarnings("ignore::sluice.DataWarning")
SHAPE = (48, 64)


@pytest.fixture(scope="module")
def flawed(small_run):
    """The synthetic run with blocks that wander, a pixel that flickers, and data 60 ADU above the darks."""
    random = np.random.default_rng(1)

    def spoil(path, offset):
        frames = sluice.open(path)[:]
        shift = random.normal(offset, 20, (len(frames), 2, 4)).repeat(24, 1).repeat(16, 2)
        shift[:, 10, 20] += 1200 * (random.random(len(frames)) < 0.2)
        return np.rint(frames + shift).astype(np.uint16)

    dark = spoil(small_run.dark, 0)
    return SimpleNamespace(dark=dark, data=spoil(small_run.data, 60), pedestal=sluice.pedestal(dark))


STAGES = {
    "find": lambda frames, **options: sluice.find(frames, **options),
    "hist": lambda frames, **options: sluice.histogram(frames, bins=50, range=(-100, 1500), **options).counts,
    "energy": lambda frames, **options: sluice.energy(frames, gain=np.full(SHAPE, 147), **options),
    "events": lambda frames, **options: sluice.events(frames, **options).table,
}


def test_the_robust_part_says_what_the_darks_showed(flawed):
    auto = flawed.pedestal.auto
    assert (auto.groups, auto.origin, np.argwhere(auto.hot).tolist()) == ((24, 16), (0, 0), [[10, 20]])
    assert np.hypot(auto.frame_wander, auto.group_wander) == pytest.approx(20, rel=0.1)
    assert np.median(auto.noise) == pytest.approx(np.sqrt(np.median(flawed.pedestal.noise) ** 2 - 20**2), rel=0.05)
    assert sluice.pedestal(flawed.dark, common_mode="none").auto.groups is None
    assert sluice.pedestal(flawed.dark, keep_hot=True).auto.keep_hot and not auto.keep_hot


@pytest.mark.parametrize("options", [{}, {"keep_hot": True}, {"common_mode": "none"}, {"threshold": "track"}])
@pytest.mark.parametrize("stage", STAGES)
def test_a_pedestal_gives_the_bytes_of_its_darks(command, flawed, tmp_path, stage, options):
    flags = [f"--{name.replace('_', '-')}={str(value).lower()}" for name, value in options.items()]
    for name, array in {"dark": flawed.dark, "data": flawed.data, "gain": np.full(SHAPE, 147.0)}.items():
        np.save(tmp_path / f"{name}.npy", array)
    flags += {"hist": ["--bins=50", "--range=-100:1500"], "energy": ["--gain", tmp_path / "gain.npy"]}.get(stage, [])
    command(stage, tmp_path / "data.npy", "--dark", tmp_path / "dark.npy", *flags, "-o", tmp_path / "out.npy")
    expected = np.load(tmp_path / "out.npy").tobytes()

    assert STAGES[stage](flawed.data, dark=flawed.dark, **options).tobytes() == expected
    flawed.pedestal.save(saved := tmp_path / "pedestal.npy")
    for same in (flawed.pedestal, saved, sluice.Pedestal.load(saved), pickle.loads(pickle.dumps(flawed.pedestal))):
        assert STAGES[stage](flawed.data, pedestal=same, **options).tobytes() == expected


@pytest.mark.parametrize("stage", STAGES)
def test_without_darks_the_data_serve(flawed, stage):
    without = STAGES[stage](flawed.data, threshold="auto")
    assert without.tobytes() == STAGES[stage](flawed.data, dark=flawed.data, threshold="auto").tobytes()


def test_results_say_what_was_corrected(flawed, tmp_path):
    search = sluice.Search(flawed.data, pedestal=flawed.pedestal)
    search.clusters()
    corrections = search.summary["corrections"]
    assert corrections["offset"] == pytest.approx(60, abs=3) and corrections["common_mode"] == "24x16"
    assert corrections["hot"] == [{"x": 20, "y": 10}] and search.mask[10, 20]
    for summary in (
        sluice.histogram(flawed.data, pedestal=flawed.pedestal).summary,
        sluice.events(flawed.data, pedestal=flawed.pedestal).summary,
        sluice.energy(flawed.data, pedestal=flawed.pedestal, gain=np.ones(SHAPE), output=tmp_path / "adu.npy"),
    ):
        assert summary["corrections"] == corrections


def test_a_run_goes_on_exactly_and_its_pedestal_can_be_stored(flawed, tmp_path):
    whole, rest = sluice.find(flawed.data, pedestal=flawed.pedestal), sluice.open(flawed.data).part(77)
    search = sluice.Search(flawed.data[:77], pedestal=flawed.pedestal)
    later = whole[len(search.clusters()) :]
    for _ in range(2):
        assert sluice.find(rest, pedestal=search.pedestal).tobytes() == later.tobytes()
    search.pedestal.save(saved := tmp_path / "pedestal.npy")
    stored = sluice.find(rest, pedestal=saved)
    assert len(stored) == pytest.approx(len(later), rel=0.002)
    for same in (pickle.loads(pickle.dumps(search.pedestal)), copy.deepcopy(search.pedestal)):
        assert sluice.find(rest, pedestal=same).tobytes() == stored.tobytes()


@pytest.mark.parametrize("after_a_run", [False, True])
def test_changes_to_the_mean_and_the_noise_count(flawed, after_a_run):
    def searched(pedestal):
        search = sluice.Search(flawed.data, pedestal=pedestal)
        search.clusters()
        return search

    start = searched(flawed.pedestal).pedestal if after_a_run else copy.deepcopy(flawed.pedestal)
    before, left = searched(start), np.arange(64) < 16
    deaf = searched(dataclasses.replace(start, noise=np.where(left, 1000, start.noise)))
    assert deaf.hits[:, :15].sum() == 0 and deaf.hits[:, 18:].sum() == pytest.approx(
        before.hits[:, 18:].sum(), rel=0.01
    )
    assert deaf.summary["corrections"]["common_mode"] == "24x16"

    lower = searched(dataclasses.replace(start, mean=start.mean - 100))
    offsets = [each.summary["corrections"]["offset"] for each in (lower, before)]
    assert offsets[0] == pytest.approx(160 - 60 * after_a_run, abs=8) and offsets[1] == pytest.approx(60, abs=3)

    start.mean[5, 6] = start.noise[5, 6] = np.nan
    assert searched(start).mask[5, 6] and not before.mask[5, 6]


@pytest.mark.filterwarnings("error::sluice.DataWarning")
def test_a_pedestal_of_mean_and_noise_alone_corrects_itself(small_run):
    darks, frames = sluice.open(small_run.dark)[:], sluice.open(small_run.data)[:]
    measured = sluice.pedestal(darks)
    expected = sluice.find(frames[:, :24], dark=darks[:, :24])
    cut = {name: getattr(measured, name)[:24] for name in ("mean", "noise", "warm_noise")}
    built = sluice.find(frames[:, :24] + 200, pedestal=sluice.Pedestal(darks[:, :24].mean(0), darks[:, :24].std(0)))
    cropped = sluice.find(frames[:, :24] + 200, pedestal=dataclasses.replace(measured, **cut))
    for found in (built, cropped):
        assert len(found) == pytest.approx(len(expected), rel=0.01)
        sums = [np.median(each["data"].sum((1, 2))) for each in (found, expected)]
        assert sums[0] == pytest.approx(sums[1], rel=0.004)


def test_a_pedestal_for_a_plain_rule_has_no_robust_part(small_run):
    plain, both = sluice.pedestal(small_run.dark, threshold="track"), sluice.pedestal(small_run.dark)
    assert plain.auto is None and np.array_equal([plain.mean, plain.noise], [both.mean, both.noise])
    found, expected = (sluice.find(small_run.data, pedestal=each) for each in (plain, both))
    assert len(found) == pytest.approx(len(expected), rel=0.01)
    with pytest.raises(TypeError, match="not a dict"):
        sluice.find(small_run.data, pedestal=sluice.Pedestal(**dataclasses.asdict(both)))
    with pytest.raises(sluice.Error, match="level must have the shape"):
        wrong = dataclasses.replace(both.auto, level=both.auto.level.T)
        sluice.find(small_run.data, pedestal=dataclasses.replace(both, auto=wrong))


def test_aares_classes_take_darks_that_are_too_bright_for_the_default(library):
    random = np.random.default_rng(1)
    darks = (random.normal(4600, 17, (200, *SHAPE)) + 400 * random.gamma(2, 1, (200, *SHAPE))).astype(np.uint16)
    with pytest.raises(sluice.Error, match="too bright"):
        sluice.pedestal(darks)
    for samples in (200, 1000):
        pedestal = sluice.aare.Pedestal(*SHAPE, samples)
        for frame in darks:
            pedestal.push(frame)
        np.testing.assert_allclose(pedestal.mean(), darks.mean(0), atol=1e-3)
