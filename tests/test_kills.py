"""A kill, a full disk or a second run loses no finished work, and mixes no files."""

import json
import shutil
from pathlib import Path

import pytest
from killing import killed, litter, moments, on_full_disk, start

import sensorforge as sf

STUDY = """
model = "gauge.py:gauge"
title = "{0}"
[inputs]
load = {{ dist = "normal", mean = {0}, std = 0.01 }}
"""
SAMPLED = "[monte_carlo]\nsamples = 20_000\n"
GAUGE = """
import numpy as np

def gauge(load):
    return {"y": 2 * load}

def solve(load):
    with open("calls", "a") as file:
        print(load[0], file=file)
    return {"y": 2 * load, "field": np.sin(load * np.arange(3000.0)), "x": np.arange(3000.0)}
"""


@pytest.fixture(autouse=True)
def gauge(cli, monkeypatch):
    Path("gauge.py").write_text(GAUGE)
    # Drawing takes most of the time, and has no part in this.
    monkeypatch.setattr("sensorforge.app.report.render_report", lambda result: result["title"])


def study(load, tables=SAMPLED):
    Path(f"{load}.toml").write_text(STUDY.format(load) + tables)
    return "run", f"{load}.toml", "--out", "out", "--workers", 1


def whose(folder):
    """The study that each file there came from."""
    readers = {
        "result.json": lambda path: json.loads(path.read_text())["title"],
        "report.html": Path.read_text,
        "samples.h5": lambda path: sf.read(path).meta["study"],
    }
    return {n: read(Path(folder, n)) for n, read in readers.items() if Path(folder, n).exists()}


@pytest.mark.parametrize("tables", [SAMPLED, ""], ids=["with samples", "without"])
def test_a_killed_study_never_leaves_its_files_beside_an_earlier_ones(cli, tmp_path, tables):
    cli(*study(1))
    shutil.copytree("out", "earlier")
    for moment in moments(study(2, tables), 30):
        shutil.copytree("earlier", "out", dirs_exist_ok=True)
        killed(study(2, tables), moment)
        found = whose("out")
        assert len(set(found.values())) == 1
        assert found.get("result.json") != "2" or len(found) == 2 + bool(tables)
    assert cli(*study(2, tables))[0] == 0 and not litter(tmp_path)
    assert list(whose("out").values()) == ["2"] * (2 + bool(tables))


def test_a_study_on_a_full_disk_leaves_the_earlier_one_whole(cli, tmp_path):
    cli(*study(1))
    for size in (0, 20_000, 200_000):
        on_full_disk(study(2), size)
        assert list(whose("out").values()) == ["1"] * 3 and not litter(tmp_path)


def test_studies_aimed_at_one_folder_do_not_mix(cli, tmp_path):
    cli(*study(1))
    running = [start(study(load)) for load in (2, 3, 4, 5)]
    assert [finish() for finish in running] == [(0, "")] * 4
    assert len(found := whose("out")) == 3 and len(set(found.values())) == 1
    assert not litter(tmp_path)
