"""Runs of many files: folders, patterns and lists, written by tifffile, h5py and NumPy."""

import json
import shutil
import subprocess

import h5py
import numpy as np
import pytest
import tifffile

SHAPE = (16, 24)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def image(value):
    return np.full(SHAPE, value, np.uint16)


def write_series(folder, numbers, stem="img"):
    folder.mkdir(exist_ok=True)
    for number in numbers:
        tifffile.imwrite(folder / f"{stem}_{number}.tif", image(number))
    return sorted(str(path) for path in folder.glob(f"{stem}_*.tif"))


def converted(sluice, *data):
    """Returns the first pixel of each frame, and the report."""
    report = sluice("convert", *data, "-o", "out.npy", "--force")
    return np.load("out.npy")[:, 0, 0].tolist(), report


def noise(frames, seed):
    return np.random.default_rng(seed).normal(1000, 5, (frames, *SHAPE)).astype(np.uint16)


def test_a_folder_a_pattern_and_a_list_give_one_run_in_natural_order(sluice, tmp_path):
    listed = write_series(tmp_path / "scan [1]", range(1, 13))
    for junk in (".img_0.tif", "._img_1.tif", "img_13.tif.tmp", "img_3.tif~", "notes.txt", "img_1.tif.json"):
        (tmp_path / "scan [1]" / junk).write_text("{}")
    (tmp_path / "scan [1]/plots").mkdir()
    for data in (["scan [1]"], ["scan [1]/"], ["scan [1]/img_*"], listed, listed[::-1], [*listed, listed[0] + ".json"]):
        values, report = converted(sluice, *data)
        assert values == list(range(1, 13))
        assert (report["first_frame"], report["last_frame"], report["warnings"]) == (0, 11, [])
    assert sluice("info", *listed)["frames"] == 12
    assert sluice("info", "scan [1]")["frames"] == sluice("info", "scan [1]/img_*.tif")["frames"] == 12


def test_stacks_are_sorted_unless_their_order_is_the_users_own(sluice):
    for number in (1, 2, 10):
        np.save(f"run_{number}.npy", [image(number)] * 2)
    assert converted(sluice, "run_1.npy", "run_10.npy", "run_2.npy")[0] == [1, 1, 2, 2, 10, 10]
    values, report = converted(sluice, "run_2.npy", "run_1.npy", "run_10.npy")
    assert (values, report["last_frame"], report["warnings"]) == ([2, 2, 1, 1, 10, 10], 5, [])


def test_a_gap_in_a_series_is_reported(sluice, tmp_path):
    listed = write_series(tmp_path / "gap", [0, 1, 2, 5, 6])
    for data in (["gap"], listed):
        report = converted(sluice, *data)[1]
        assert "2 files are missing from the series, from number 3" in report["warnings"][0]
        assert report["last_frame"] == 6
    write_series(tmp_path / "odd", [0, 1, 3, 4])
    sluice("sum", "odd", "--by", "cycle=2", "-o", "phases.npy")
    assert np.array_equal(np.load("phases.npy"), [image(0) + image(4), image(1) + image(3)])
    write_series(tmp_path / "steps", [0, 100, 200, 300])
    assert converted(sluice, "steps")[1]["warnings"] == []


def test_a_mix_is_refused(sluice, tmp_path):
    for folder, other, why in [("a", "dark", "darks and other frames"), ("b", "other", "several series")]:
        write_series(tmp_path / folder, range(3))
        write_series(tmp_path / folder, range(3), other)
        for data in (folder, f"{folder}/*.tif"):
            assert why in sluice.fails("convert", data, "-o", "out.npy")
        assert converted(sluice, f"{folder}/img_*.tif")[0] == [0, 1, 2]
    for stem in ("scan1", "scan2"):
        write_series(tmp_path / "c", range(3), stem)
    assert "numbers start anew" in sluice.fails("convert", "c", "-o", "out.npy")
    assert converted(sluice, "c/scan*_*.tif")[0] == [0, 1, 2] * 2
    (tmp_path / "empty").mkdir()
    assert "no files of frames" in sluice.fails("info", "empty")
    assert "matches none" in sluice.fails("info", "empty/*.tif")


def test_a_damaged_file_does_not_drop_out_of_its_series(sluice, tmp_path):
    write_series(tmp_path / "run", range(3))
    (tmp_path / "run/img_1.tif").write_bytes(b"")
    assert "img_1.tif" in sluice.fails("convert", "run", "-o", "out.npy")


def test_a_master_and_its_data_files_count_once(sluice, tmp_path):
    (tmp_path / "dectris").mkdir()
    with h5py.File("dectris/s_master.h5", "w") as master:
        for number in (1, 2):
            name = f"s_data_{number:06}.h5"
            with h5py.File(f"dectris/{name}", "w") as data:
                data["/entry/data/data"] = [image(number)] * 2
            master[f"/entry/data/data_{number:06}"] = h5py.ExternalLink(name, "/entry/data/data")
    for data in (["dectris"], ["dectris/s_*.h5"], sorted(map(str, tmp_path.glob("dectris/*")))):
        assert converted(sluice, *data)[0] == [1, 1, 2, 2]
    assert converted(sluice, "dectris/s_data_*.h5:/entry/data/data")[0] == [1, 1, 2, 2]

    sluice("synth", "-o", "raw", "--darks", 3, "--frames", 5, "--shape", "48x64")
    for data in (["raw/data_*"], sorted(map(str, tmp_path.glob("raw/data_*")))):
        assert len(converted(sluice, *data)[0]) == 5
    for index, name in enumerate(["dark", "data"]):
        for path in tmp_path.glob(f"raw/{name}_*"):
            path.rename(f"raw/run{path.name[4:].replace('_0.', f'_{index}.')}")
    for path in tmp_path.glob("raw/*.npy"):
        path.unlink()
    assert "several runs" in sluice.fails("info", "raw")
    assert sluice("info", "raw/run_*")["frames"] == 8


def test_two_datasets_of_one_file_are_two_inputs(sluice):
    with h5py.File("both.h5", "w") as file:
        file["a"], file["b"] = [image(1)], [image(2)]
    assert converted(sluice, "both.h5:/a", "both.h5:/b")[0] == [1, 2]
    assert "counted twice" in sluice.fails("convert", "both.h5:/a", "both.h5:a", "-o", "twice.npy")


@pytest.fixture
def darks():
    names = [f"dark_{number}.npy" for number in range(3)]
    for seed, name in enumerate(names):
        np.save(name, noise(40, seed))
    np.save("all.npy", np.concatenate([np.load(name) for name in names]))
    data = noise(5, 9)
    data[:, 8, 8] += 500
    np.save("run.npy", data)
    return names


def test_darks_in_many_files_give_the_result_of_one(sluice, tmp_path, darks):
    sluice("find", "run.npy", "--dark", "all.npy", "-o", "want.clust")
    (tmp_path / "folder").mkdir()
    for name in darks:
        shutil.copy(name, "folder")
    for words in (
        ["--dark", *darks, "run.npy"],
        ["run.npy", "--dark", *darks],
        ["run.npy", "--dark", "dark_*.npy"],
        ["--dark", "folder", "run.npy"],
    ):
        report = sluice("find", *words, "-o", "got.clust", "--force")
        assert (report["frames"], report["settings"]["darks"], report["clusters"]) == (5, 120, 5)
        assert (tmp_path / "got.clust").read_bytes() == (tmp_path / "want.clust").read_bytes()
        assert not any(
            "cannot show" in text for text in sluice("report", "got.clust", "-o", "r.html", "--force")["warnings"]
        )
    assert json.loads((tmp_path / "want.clust.json").read_text())["settings"]["dark"] == "all.npy"
    assert "among the data" in sluice.fails("find", *darks, "run.npy", "--dark", *darks, "-o", "no.clust")
    assert "dark_1.npy" in sluice.fails("find", "run.npy", "--dark", "dark_*.npy", "-o", "dark_1.npy", "--force")


def test_extra_darks_do_not_become_data(sluice, darks):
    for words in (["--dark=dark_0.npy", *darks[1:], "run.npy"], ["--dark", darks[0], "--force", *darks[1:], "run.npy"]):
        assert "dark_1.npy is among the data with run.npy" in sluice.fails("find", *words, "-o", "no.clust")
    assert sluice("find", *darks[1:], "--dark", darks[0], "-o", "series.clust")["frames"] == 80
    both = sluice("find", darks[0], "run.npy", "--dark", darks[0], "-o", "both.clust")
    assert both["frames"] == 45 and any("count as both" in text for text in both["warnings"])


def test_a_text_file_lists_a_run(sluice, tmp_path, darks):
    write_series(tmp_path / "series", [1, 2, 10])
    lines = ["# chosen", "img_2.tif  ", "", '"img_10.tif"', str(tmp_path / "series/img_1.tif")]
    for name, encoding in (("series/l.txt", "utf-8-sig"), ("series/l.lst", "utf-16"), ("@series/l", "utf-8")):
        (tmp_path / name.lstrip("@")).write_bytes("\r\n".join(lines).encode(encoding))
        values, report = converted(sluice, name)
        assert (values, report["warnings"], sluice("info", name)["frames"]) == ([2, 10, 1], [], 3)
    (tmp_path / "ls.lst").write_text("series/img_1.tif\nseries/img_10.tif\nseries/img_2.tif\n")
    values, report = converted(sluice, "ls.lst")
    assert values == [1, 10, 2] and "order of the alphabet" in report["warnings"][0]
    for text, error in (
        ("run.npy\nlost.npy", 'line 2: "lost.npy"'),
        ("bad.lst", "cannot name another"),
        ("", "no files"),
    ):
        (tmp_path / "bad.lst").write_text(text)
        assert error in sluice.fails("info", "bad.lst")

    (tmp_path / "darks.lst").write_text("\n".join(darks))
    (tmp_path / "run.lst").write_text("run.npy")
    for data, dark, name in (("run.npy", "all.npy", "want"), ("run.lst", "@darks.lst", "got")):
        sluice("find", data, "--dark", dark, "--flat", data, "-o", f"{name}.clust", "--image", f"{name}.npy")
    assert (tmp_path / "got.clust").read_bytes() == (tmp_path / "want.clust").read_bytes()
    np.testing.assert_array_equal(np.load("got.npy"), np.load("want.npy"))


def save_image(path, value):
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["entry/data/data"] = [image(value)]
    else:
        (np.save if path.suffix == ".npy" else tifffile.imwrite)(path, image(value))


@pytest.mark.parametrize("extension", ["tif", "npy", "h5"])
@pytest.mark.parametrize("kept", [0, 3, 100, -10])
def test_a_series_is_read_up_to_its_unfinished_file(sluice, tmp_path, extension, kept):
    (tmp_path / "s").mkdir()
    paths = [tmp_path / f"s/i_{number}.{extension}" for number in (8, 9, 10)]
    for value, path in enumerate(paths):
        save_image(path, value)
    paths[2].write_bytes(paths[2].read_bytes()[:kept])
    for data in (["s"], paths):
        values, report = converted(sluice, *data)
        (warning,) = report["warnings"]
        assert values == [0, 1] and "i_10" in warning and "left out" in warning and "damaged" not in warning
    save_image(tmp_path / f"s/i_11.{extension}", 3)
    assert "i_10" in sluice.fails("info", "s")


def test_the_whole_frames_of_a_cut_last_stack_are_read(sluice, tmp_path):
    for number in range(2):
        np.save(f"run_{number}.npy", [image(3 * number + i) for i in range(3)])
    (tmp_path / "run_1.npy").write_bytes((tmp_path / "run_1.npy").read_bytes()[:-10])
    values, report = converted(sluice, "run_*.npy")
    assert values == [0, 1, 2, 3, 4] and "2 whole frames" in report["warnings"][0]
    assert "cut short" in sluice.fails("info", "run_0.npy", "run_1.npy")


def test_a_folder_takes_a_dataset(sluice, tmp_path):
    (tmp_path / "s").mkdir()
    for number in (1, 2):
        with h5py.File(f"s/scan_{number}.h5", "w") as file:
            file["a"], file["b"] = [image(0)], [image(number)]
    assert converted(sluice, "s:/b")[0] == converted(sluice, "s/:b")[0] == [1, 2]


def test_tasks_take_a_folder_and_many_darks(sluice, tmp_path, darks):
    (tmp_path / "series").mkdir()
    for number, frame in enumerate(np.load("run.npy")):
        tifffile.imwrite(f"series/img_{number}.tif", frame)
    words = ["find", "series", "--dark", *darks]
    sluice(*words, "-o", "want.clust")
    script = sluice.run("submit", *words, "-o", "got.clust", "--plan-only")
    subprocess.run(["bash", "-e"], input=script.stdout, text=True, check=True, capture_output=True)
    assert (tmp_path / "got.clust").read_bytes() == (tmp_path / "want.clust").read_bytes()


def test_a_flat_field_may_be_several_files(sluice):
    run = sluice("synth", "-o", "run", "--darks", 100, "--frames", 600, "--shape", "48x64", "--photons", 30)
    sluice("convert", run["data"], "-o", "flat.npy")
    for number, half in enumerate(np.split(np.load("flat.npy"), 2)):
        np.save(f"flat_{number}.npy", half)
        sluice("find", f"flat_{number}.npy", "--dark", run["dark"], "-o", f"flat_{number}.clust")
    find = ["find", run["data"], "--dark", run["dark"], "--method", "eta2", "--zoom", 2, "--dither", "none"]
    sluice(*find, "--flat", "flat.npy", "--image", "one.npy")
    sluice(*find, "--flat", "flat_0.npy", "flat_1.npy", "--image", "two.npy")
    np.testing.assert_array_equal(np.load("two.npy"), np.load("one.npy"))

    sluice("merge", "flat_0.clust", "flat_1.clust", "-o", "flat.clust")
    place = ["image", "flat.clust", "--method", "eta2", "--zoom", 2, "--dither", "none"]
    sluice(*place, "--flat", "flat.clust", "-o", "merged.npy")
    sluice(*place, "--flat", "flat_0.clust", "flat_1.clust", "-o", "listed.npy")
    np.testing.assert_array_equal(np.load("listed.npy"), np.load("merged.npy"))
