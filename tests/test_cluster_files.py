"""Cluster files against aare, pyarrow and NumPy, in both directions."""

from pathlib import Path

import aare
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

SUFFIXES = {"int16": "i16", "int32": "i", "float32": "f", "float64": "d"}
LAYOUTS = [(3, "int16")] + [(size, dtype) for size in (2, 3, 5, 7, 9) for dtype in ("int32", "float32", "float64")]
ROWS, COLS = 40, 60


def make(size=3, dtype="int32", counts=((5, 300), (6, 0), (7, 200), (9, 1), (10, 0))):
    """Returns (number, clusters) for each frame, with many ties among small values."""
    rng = np.random.default_rng(size)
    frames = []
    for number, count in counts:
        clusters = np.zeros(count, [("x", "u2"), ("y", "u2"), ("data", dtype, (size, size))])
        clusters["y"], clusters["x"] = np.divmod(rng.choice(ROWS * COLS, count, replace=False), COLS)
        clusters["data"] = rng.integers(-4, 9, clusters["data"].shape) * 20.1
        frames.append((number, clusters))
    return frames


def aare_class(kind, size, dtype):
    return getattr(aare._aare, f"{kind}{size}x{size}{SUFFIXES[dtype]}")


def write_with_aare(path, frames):
    data = frames[0][1].dtype["data"]
    size, dtype = data.shape[0], data.base.name
    with aare_class("ClusterFile_Cluster", size, dtype)(path, mode="w") as file:
        for number, clusters in frames:
            vector = aare_class("ClusterVector_Cluster", size, dtype)()
            vector.frame_number = number
            for c in clusters:
                vector.push_back(aare_class("Cluster", size, dtype)(int(c["x"]), int(c["y"]), c["data"].ravel()))
            file.write_frame(vector)
    return path


def plain(frames):
    """Makes frames comparable with ==."""
    return [(number, [(int(c["x"]), int(c["y"]), c["data"].ravel().tolist()) for c in cs]) for number, cs in frames]


def read_with_aare(path, size=3, dtype="int32", prepare=lambda file: None, change=lambda vector: vector):
    with aare_class("ClusterFile_Cluster", size, dtype)(path) as file:
        prepare(file)
        return plain([(v.frame_number, np.array(change(v)) if v.size else []) for v in file.frames()])


def numbers_of(frames):
    return [number for number, clusters in frames for _ in clusters]


@pytest.mark.parametrize(("size", "dtype"), LAYOUTS)
def test_every_layout_through_every_format(sluice, tmp_path, size, dtype):
    frames = make(size, dtype)
    source = write_with_aare(tmp_path / "aare.clust", frames)
    info = sluice("info", source)
    assert (info["size"], info["dtype"], info["frames"], info["clusters"]) == (size, dtype, 5, 501)
    assert (info["empty_frames"], info["missing_frames"]) == (2, 1)
    for extension in ("clust", "parquet", "npy", "h5"):
        sluice("convert", source, "-o", tmp_path / f"a.{extension}")
        back = tmp_path / f"{extension}.clust"
        sluice("convert", tmp_path / f"a.{extension}", "-o", back)
        assert read_with_aare(back, size, dtype) == plain(frames)
        assert dtype == "float64" or back.read_bytes() == source.read_bytes()  # aare leaves padding undefined

    expected = np.concatenate([clusters for _, clusters in frames])
    array, table = np.load(tmp_path / "a.npy"), pq.read_table(tmp_path / "a.parquet")
    assert array.dtype.names == ("frame", "x", "y", "data")
    assert table.schema.types == [pa.uint64(), pa.uint16(), pa.uint16()] + [pa.from_numpy_dtype(dtype)] * size**2
    assert array["frame"].tolist() == table["frame"].to_pylist() == numbers_of(frames)
    for field in ("x", "y"):
        assert array[field].tolist() == table[field].to_pylist() == expected[field].tolist()
    np.testing.assert_array_equal(array["data"], expected["data"], strict=True)
    cells = np.stack([table[f"data_{i}"] for i in range(size**2)], axis=1)
    np.testing.assert_array_equal(cells.reshape(-1, size, size), expected["data"], strict=True)


@pytest.mark.parametrize("dtype", SUFFIXES)
@pytest.mark.parametrize("options", [{}, {"compression": "zstd", "row_group_size": 77, "data_page_version": "2.0"}])
def test_parquet_rewritten_by_pyarrow(sluice, tmp_path, dtype, options):
    frames = make(3, dtype)
    sluice("convert", write_with_aare(tmp_path / "a.clust", frames), "-o", tmp_path / "a.parquet")
    pq.write_table(pq.read_table(tmp_path / "a.parquet"), tmp_path / "b.parquet", **options)
    assert sluice("convert", tmp_path / "b.parquet", "-o", tmp_path / "b.clust")["warnings"] == []
    assert read_with_aare(tmp_path / "b.clust", 3, dtype) == plain(frames)


def test_parquet_edited_by_pyarrow(sluice, tmp_path):
    sluice("convert", write_with_aare(tmp_path / "a.clust", make()), "-o", tmp_path / "a.parquet")
    table = pq.read_table(tmp_path / "a.parquet")
    kept = table.filter(pc.field("x") < 30)
    pq.write_table(kept, tmp_path / "b.parquet")
    info = sluice("info", tmp_path / "b.parquet")
    assert info["clusters"] == len(kept)
    assert "other clusters" in info["warnings"][0]
    pq.write_table(table.slice(0, 0), tmp_path / "b.parquet")
    assert sluice("info", tmp_path / "b.parquet")["clusters"] == 0
    pq.write_table(table.sort_by("x"), tmp_path / "b.parquet")
    assert "sort the rows by frame" in sluice("info", tmp_path / "b.parquet")["warnings"][1]

    for column, message in [([None] * len(table), "nulls"), ([-1] * len(table), "-1 is outside")]:
        pq.write_table(table.set_column(1, "x", pa.array(column, pa.int64())), tmp_path / "b.parquet")
        assert message in sluice.fails("convert", tmp_path / "b.parquet", "-o", tmp_path / "b.clust")
    pq.write_table(table.drop_columns("y"), tmp_path / "b.parquet")
    assert 'column "y"' in sluice.fails("info", tmp_path / "b.parquet")


def test_a_long_table_of_pyarrows_own(sluice, tmp_path):
    """It has nullable columns, several row groups, and dictionaries that overflow into plain pages."""
    rows = 1_200_000
    data = np.random.default_rng(1).integers(-(2**30), 2**30, (4, rows), "int32")
    columns = {
        "note": np.zeros(rows),
        "y": np.arange(rows) % 400,
        "x": np.arange(rows) % 7,
        "frame": np.arange(rows) // 1000,
    }
    pq.write_table(pa.table(columns | {f"data_{i}": data[i] for i in range(4)}), tmp_path / "a.parquet")
    for first in (0, 700, 1100):
        sluice("convert", tmp_path / "a.parquet", "-o", tmp_path / "a.npy", "--frames", f"{first}:", "--force")
        array = np.load(tmp_path / "a.npy")
        np.testing.assert_array_equal(array["data"].reshape(-1, 4), data.T[first * 1000 :])
        for field in ("frame", "x", "y"):
            np.testing.assert_array_equal(array[field], columns[field][first * 1000 :])


def test_arrays_saved_by_numpy(sluice, tmp_path):
    frames = make(3, "float64", [(5, 20), (7, 30)])
    source = write_with_aare(tmp_path / "aare.clust", frames)
    clusters = np.concatenate([clusters for _, clusters in frames])
    array = np.zeros(50, np.dtype([("x", ">i2"), ("frame", ">i8"), ("y", "i4"), ("data", ">f8", 9)], align=True))
    array["frame"], array["x"], array["y"] = numbers_of(frames), clusters["x"], clusters["y"]
    array["data"] = clusters["data"].reshape(-1, 9)
    np.save(tmp_path / "a.npy", array)
    assert sluice("compare", source, tmp_path / "a.npy")["identical"]

    with aare.ClusterFile(source, dtype=np.float64) as file:
        np.save(tmp_path / "b.npy", np.array(file.read_frame()))
    sluice("convert", tmp_path / "b.npy", "-o", tmp_path / "b.clust")
    assert read_with_aare(tmp_path / "b.clust", 3, "float64") == plain([(0, frames[0][1])])


@pytest.mark.parametrize("size", [2, 3, 5, 9])
def test_selection_equals_aares(sluice, tmp_path, size):
    source = write_with_aare(tmp_path / "a.clust", make(size))
    noise = np.random.default_rng(2).integers(0, 8, (ROWS, COLS), "int32") * 20
    np.save(tmp_path / "noise.npy", noise)

    def prepare(file):
        file.set_roi(aare.ROI(5, 50, 10, 33))
        file.set_noise_map(noise)

    report = sluice(
        "convert", source, "-o", tmp_path / "b.clust", "--roi", "5:50,10:33", "--noise-map", tmp_path / "noise.npy"
    )
    assert 20 < report["clusters"] == 501 - report["left_out"] < 250
    assert read_with_aare(tmp_path / "b.clust", size) == read_with_aare(source, size, prepare=prepare)


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
@pytest.mark.parametrize(("size", "to"), [(3, 2), (5, 2), (9, 2), (5, 3), (7, 3), (9, 3)])
def test_reduction_equals_aares(sluice, tmp_path, size, to, dtype):
    source = write_with_aare(tmp_path / "a.clust", make(size, dtype, [(1, 2400)]))
    sluice("convert", source, "-o", tmp_path / "b.clust", "--reduce", to)
    expected = read_with_aare(source, size, dtype, change=getattr(aare, f"reduce_to_{to}x{to}"))
    assert read_with_aare(tmp_path / "b.clust", to, dtype) == expected


def test_compare_with_a_shuffled_file_numbered_from_zero(sluice, tmp_path):
    ours = make(counts=[(number, 50) for number in range(101, 107)])
    theirs = [(position, ours[position][1][::-1].copy()) for position in (1, 0, 2, 5, 3, 4)]
    theirs[0][1]["data"][0, 1, 1] += 2
    theirs[3] = (5, theirs[3][1][3:])
    a, b = write_with_aare(tmp_path / "a.clust", ours), write_with_aare(tmp_path / "b.clust", theirs)
    assert "--pair position" in sluice("compare", a, b)["warnings"][0]
    report = sluice("compare", a, b, "--pair", "position", "-o", tmp_path / "spectra.png")
    assert [report[key] for key in ("matched", "only_in_a", "only_in_b", "values_differ")] == [297, 3, 0, 1]
    assert report["max_difference"] == 2
    assert Path(report["output"]).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("size", [3, 9])
def test_parquet_is_a_third_of_clust_on_the_standard_run(sluice, tmp_path, size):
    sluice("synth", "-o", tmp_path, "--frames", 100, "--darks", 100)
    run = [tmp_path / "data_master_0.json", "--dark", tmp_path / "dark_master_0.json", "--samples", 100]
    ours, table = tmp_path / "a.clust", tmp_path / "a.parquet"
    for out in (ours, table):
        sluice("find", *run, "--size", size, "-o", out)
    assert table.stat().st_size <= ours.stat().st_size / 3
    assert pq.read_table(table).num_rows == sluice("compare", ours, table)["matched"] > 100_000
