"""The manual's examples run as written."""

import re
import tomllib
from pathlib import Path

import pytest

import sensorforge as sf

ROOT = Path(__file__).parents[1]


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/wake.md", "docs/placement.md"]
)
def test_python_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(snippets(page, "python")), {})
    assert capsys.readouterr().out


def test_the_study_example(tmp_path):
    (tmp_path / "study.toml").write_text(snippets("docs/studies.md", "toml")[0])
    result = sf.run(tmp_path / "study.toml", tmp_path)
    assert 20e3 <= result["monte_carlo"]["dp"]["mean"] <= 50e3
    assert 'alt="Pareto front"' in (tmp_path / "report.html").read_text()
    assert list(result["sobol"]["dp"]["total"]) == ["bore", "density & viscosity"]


@pytest.mark.parametrize("page", ["uncertainty", "sensitivity", "design", "calibration"])
def test_the_study_examples_of_each_topic(page, tmp_path):
    for name, table in zip(
        ("log.csv", "runs.csv"), snippets(f"docs/{page}.md", "csv"), strict=False
    ):
        (tmp_path / name).write_text(table)
    said = []
    for study in snippets(f"docs/{page}.md", "toml"):
        (tmp_path / "study.toml").write_text(study)
        said.append(repr(sf.run(tmp_path / "study.toml")))
    assert said and all(
        text.strip() in "\n".join(said) for text in snippets(f"docs/{page}.md", "text")
    )


def test_the_data_sheet_examples():
    inputs = tomllib.loads(snippets("docs/studies.md", "toml")[1])["inputs"]
    result = sf.run({"model": lambda **x: {"y": x["dp"]}, "inputs": inputs, "monte_carlo": {}})
    assert len(result["budget"]["y"]["lines"]) == 5


def test_the_readme_shows_what_the_example_prints(example):
    assert snippets("README.md", "text")[0].strip() == repr(example[0])
