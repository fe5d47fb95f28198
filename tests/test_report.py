"""The numbers on a report's page, against NumPy and the truth of synthetic runs."""

import csv
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest


class Page(HTMLParser):
    """The tables by their titles, the figures' names, and all tags and text."""

    def __init__(self, path):
        super().__init__()
        self.tables, self.figures, self.tags, self.text, self.open = {}, [], set(), "", None
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.open = tag
        if tag == "img":
            self.figures.append(dict(attrs)["alt"])
        elif tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
        elif tag == "section":
            self.rows = []

    def handle_endtag(self, tag):
        self.open = None

    def handle_data(self, data):
        self.text += data + " "
        if self.open == "h3":
            self.rows = []
            self.tables.setdefault(data, self.rows)
        elif self.open in ("td", "th"):
            self.rows[-1][-1] += data


def measured(cell):
    return tuple(map(float, cell.removesuffix(" %").split(" ± ")))


def shows(cell, value, error):
    got, got_error = measured(cell)
    return got == pytest.approx(value, abs=0.06 * error) and got_error == pytest.approx(error, rel=0.06)


def write_table(path, columns, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([["frame", *columns], *([frame, *row] for frame, row in enumerate(rows))])


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def report(sluice):
    def page_of(*files):
        said = sluice("report", *files, "-o", "page.html", "--force")
        page = Page("page.html")
        page.said = said
        return page

    return page_of


@pytest.mark.parametrize("output", [["-o", "s.npy"], ["--mean", "-o", "s.h5"], ["--series", "s.csv"]])
def test_on_minus_off_is_for_one_frame_of_unequal_groups(sluice, report, output):
    on = np.arange(400) % 4 == 0
    frames = np.random.default_rng(1).poisson(np.where(on, 55, 50)[:, None, None], (400, 6, 8)).astype(np.uint16)
    np.save("frames.npy", frames)
    write_table("laser.csv", ["laser"], [["pumped" if one else "unpumped"] for one in on])
    sluice("sum", "frames.npy", "--by", "laser.csv", "--region", "0:4,1:3", *output)
    page = report(output[-1])
    head, row = page.tables["Regions: on and off"]
    values = frames[:, 1:3, :4].sum((1, 2))
    (a, da), (b, db) = ((side.mean(), side.std(ddof=1) / len(side) ** 0.5) for side in (values[on], values[~on]))
    assert head[1:3] == ["laser = pumped", "laser = unpumped"]
    assert shows(row[1], a, da) and shows(row[3], a - b, np.hypot(da, db))
    assert shows(row[4], a / b, a / b * np.hypot(da / a, db / b))
    assert "“laser = pumped” minus “laser = unpumped”" in page.text
    assert ("Image: on minus off" in page.figures) == (output[0] != "--series")


def test_sums_allow_for_absent_pixels(sluice, report):
    frames = np.arange(3, dtype=np.float32).repeat(20)[:, None, None] + np.ones((60, 4, 4), np.float32)
    frames[::2, :2] = np.nan
    np.save("frames.npy", frames)
    for output in ("s.npy", "s.h5", "s.tif"):
        sluice("sum", "frames.npy", "--by", "block=20", "-o", output, "--force")
        page = report(*Path().glob("s.present.npy*"), output) if output == "s.npy" else report(output)
        assert [row[2] for row in page.tables["Whole sensor in each group"][1:]] == ["1", "2", "3"]
        assert len(page.said["sections"]) == 1


def test_a_series_of_frames_and_its_radial_profile(sluice, report):
    rings = np.hypot(*np.mgrid[-4:4, -4:4]).astype(int) + 1
    frames = np.random.default_rng(2).poisson(10 * rings, (900, 8, 8)).astype(np.uint16)
    np.save("frames.npy", frames)
    np.save("rings.npy", rings)
    sluice("sum", "frames.npy", "--regions", "rings.npy", "--series", "s.csv")
    page = report("s.csv")
    for label, row in enumerate(page.tables["Regions"][1:], 1):
        values = frames[:, rings == label].sum(1)
        assert row[0] == f"label {label}" and shows(row[2], values.mean(), values.std(ddof=1) / 30)
    assert page.figures == ["Regions over time"] * 2 + ["Profile over the labels"] and "mean of 3 frames" in page.text


def test_thousands_of_groups_and_regions_give_a_small_page(sluice, report):
    np.save("frames.npy", np.random.default_rng(3).poisson(5, (2000, 32, 40)).astype(np.uint16))
    np.save("labels.npy", np.arange(32 * 40).reshape(32, 40) + 1)
    sluice("sum", "frames.npy", "--by", "block=1", "--region", "0:9,:", "-o", "groups.npy")
    sluice("sum", "frames.npy", "--by", "cycle=2", "--regions", "labels.npy", "-o", "regions.npy")
    sluice("hist", "frames.npy", "--by", "block=1", "--sensor", "--bins", 20, "--range", "0:20", "-o", "spectra.npy")
    page = report("groups.npy", "regions.npy", "spectra.npy")
    assert len(page.figures) < 25 and Path("page.html").stat().st_size < 2e6
    for said in (
        "3 of the 2,000 groups",
        "first 100 of the 1,280 regions",
        "mean of 5 steps",
        "8 of the 2,000 spectra",
    ):
        assert said in page.text


def test_a_users_names_and_values_stay_text(sluice, report):
    values = ["<script>alert(1)</script>", r"$\frac{a$", "a\x1b[31m\u202eb", "w" * 200]
    write_table("odd.csv", ["<b>&amp;"], [[values[frame % 4]] for frame in range(40)])
    np.save("frames.npy", np.ones((40, 4, 4), np.uint16))
    sluice("sum", "frames.npy", "--by", "odd.csv", "-o", "s.npy", "--series", "s.csv")
    page = report("s.npy", "s.csv")
    shown = {row[0].removeprefix("<b>&amp; = ") for row in page.tables["Regions in each group"][1:]}
    assert shown == {*values[:2], "a?[31m?b", "w" * 39 + "…"}
    assert not page.tags & {"script", "b"} and "\x1b" not in page.text


def test_peaks_of_the_reference_sensor_in_kev(sluice, report, reference):
    sensor = reference.Sensor(4, (32, 32))
    np.save("dark.npy", sensor.read(500))
    np.save("data.npy", sensor.read(6000, sensor.light(6000, 0.008 * (1 + np.arange(6000) % 2))))
    np.save("gain.npy", sensor.gain.astype(np.float32))
    sluice("find", "data.npy", "--dark", "dark.npy", "-o", "c.clust", "--photons", "p.npy")
    made = sluice("hist", "c.clust", "--gain", "gain.npy", "--sensor", "--by", "cycle=2", "-o", "h.npy")
    page = report("h.npy")
    head, alpha, beta, *others = page.tables["Peaks"]
    assert head[0] == "Position (keV)" and page.said["sections"][0]["peaks"] == made["peaks"]
    noise = 2.355 * np.hypot(3 * 17.5 / 147, (0.115 * 0.0036 * 8.05) ** 0.5)
    for cell, true in ((alpha[0], 8.05), (beta[0], 8.905), (alpha[1], noise)):
        value, error = measured(cell)
        assert abs(value - true) < 3 * error + 0.01 and error < 0.01 * true + 0.02
    assert all(measured(row[0])[0] > 15 for row in others)  # pile-up, and not the threshold
    off, on = np.load("h.npy").sum((1, 2, 3))
    assert shows(page.tables["Counts: on and off"][1][3], (int(on) - int(off)) / 3000, (on + off) ** 0.5 / 3000)
    assert "Spectrum: on minus off" in page.figures

    made = sluice("hist", "p.npy", "--gain", "gain.npy", "--sensor", "--by", "cycle=2", "-o", "p-h.npy")
    page = report("p.npy", "p-h.npy")
    listed, counted = (section["peaks"] for section in page.said["sections"][:2])
    assert counted == made["peaks"] and page.figures.count("Spectrum of lone photons") == 2
    assert listed[0]["position"] == pytest.approx(8.05 * 147, abs=6) and 110 < listed[0]["fwhm"] < 160
    first = made["group_peaks"][0][0]
    assert shows(page.tables["Peaks of each group"][1][1], first["position"], first["position_error"])


def test_a_folder_of_experiments(sluice, report):
    def run(name, *flags):
        made = sluice("synth", "-o", name, "--darks", 200, *flags)
        return [made["data"], "--dark", made["dark"]]

    Path("out").mkdir()
    raster = run("raster", "--shape", "16x16", "--frames", 1200, "--photons", 6, "--raster", "6x8")
    shutil.copy("raster/raster.csv", "out")
    sluice("find", *raster, "-o", "raster.clust")
    sluice("hist", "raster.clust", "--sensor", "--by", "out/raster.csv", "-o", "out/map.npy")
    line = run("line", "--shape", "32x32", "--frames", 3000, "--pattern", "line", "--tilt", 3, "--focus-width", 0.12)
    sluice("find", *line, "--photons", "line.npy")
    made = sluice(
        "profile",
        "line.npy",
        "--of",
        "line",
        "--by",
        "block=500",
        "-o",
        "out/line.csv",
        "--write-curve",
        "out/curve.json",
    )
    edge = run("edge", "--shape", "32x32", "--frames", 1500, "--pattern", "edge", "--tilt", 5)
    sluice("find", *edge, "--photons", "edge.npy")
    sluice("profile", "edge.npy", "--of", "edge", "--by", "cycle=2", "-o", "out/edge.csv")
    for name in ("image.png", "image.h5"):
        sluice("image", "edge.npy", "--by", "cycle=2", "--energy", "0:1200", "--energy", "1200:", "-o", f"out/{name}")
    scan = run("scan", "--shape", "4x4", "--frames", 2050, "--cloud", 0.08, "--scan", "700:1500:20")
    sluice("sum", scan[0], "--by", "step", "-o", "out/scan.npy")
    sluice("fit", "out/scan.npy", "--model", "FallingScurve", "-o", "out/fits.npy")

    page = report(*Path("out").iterdir())
    titles = sorted(section["title"] for section in page.said["sections"])
    assert titles == ["Curve", "Fits", "Histogram", "Image", "Image", "Profile", "Profile", "Sums"]
    assert (
        not any("warnings" in section for section in page.said["sections"]) and "raster.csv is not shown" in page.text
    )
    assert sum(name.startswith("Map: ") for name in page.figures) >= 3  # of all, of iron and of copper
    assert {"The line and its fit", "FWHM in the scan", "Modulation transfer function", "MTF of each group"} <= set(
        page.figures
    )
    assert {"Sample fit", "Map of mu", "Whole sensor in the scan", "Image: on minus off"} <= set(page.figures)
    assert shows(page.tables["Peaks"][1][1], made["peaks"][0]["fwhm"], made["peaks"][0]["fwhm_error"])
    photons = np.load("out/fits.npy")
    assert float(dict(row[:2] for row in page.tables["Parameters"])["mu"]) == pytest.approx(
        np.nanmedian(photons["mu"]), abs=3
    )
    off, on = np.bincount(np.load("edge.npy")["frame"][np.load("edge.npy")["energy"] < 1200].astype(int) % 2)
    tables = report("out/image.png").tables
    assert shows(tables["Photons: on and off"][1][3], (on - off) / 750, (on + off) ** 0.5 / 750)

    Path("out/scan.npy").unlink()
    page = report("out/fits.npy")
    assert "Sample fit" not in page.figures and "cannot show the curves" in page.text


@pytest.mark.parametrize("scan", [False, True])
def test_sample_fits_of_a_plain_array(sluice, report, scan):
    curves = np.random.default_rng(5).normal(np.arange(9.0), 0.1, (3, 4, 9))
    np.save("curves.npy", np.moveaxis(curves, 2, 0).astype(np.float32) if scan else curves)
    sluice("fit", "curves.npy", "--model", "Pol1", "--x", "0:16", *["--scan"][:scan], "-o", "fits.npy")
    page = report("fits.npy")
    assert page.figures.count("Sample fit") == 3 and float(page.tables["Parameters"][2][1]) == pytest.approx(
        0.5, abs=0.01
    )
