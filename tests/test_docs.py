"""The manual's examples run as written."""

import re
from pathlib import Path

import pytest

import sensorforge as sf

ROOT = Path(__file__).parents[1]


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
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


def test_the_readme_shows_what_the_example_prints(example):
    assert snippets("README.md", "text")[0].strip() == repr(example[0])
