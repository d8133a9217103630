"""Render a study's report, and the index of several, as single offline HTML files."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined

from sensorforge.app import figures
from sensorforge.app.formatting import distribution_text, quantity, spread_texts
from sensorforge.app.summary import error_rows, findings, verdicts
from sensorforge.arrays import Columns
from sensorforge.contract import Inputs, Model

MAX_PICTURES = 12  # of each kind; the tables hold every output
TABLE_DESIGNS = 12


def render_report(data: dict[str, Any], samples: Columns, model: Model, design: Inputs) -> str:
    """The report for the contents of `result.json`, with the model's fields at `design`."""
    units, search = data["units"], data.get("optimize")
    pictures: dict[str, Any] = {"pareto": None}
    with figures.style():
        if search and len(search["objectives"]) > 1:
            pictures["pareto"] = figures.data_url(figures.pareto(search, units))
        varying = [
            (n, s)
            for n, s in data.get("monte_carlo", {}).items()
            if s["std"] > 1e-13 * abs(s["mean"])
        ]
        pictures["histograms"] = {
            name: figures.data_url(figures.histogram(name, samples[name], spread, units[name]))
            for name, spread in varying[:MAX_PICTURES]
        }
        ranked = [(name, found) for name, found in data.get("sobol", {}).items() if found["total"]]
        pictures["sobol"] = {
            name: figures.data_url(figures.sobol_bars(name, found))
            for name, found in ranked[:MAX_PICTURES]
        }
        pictures["fields"], missing = _field_pictures(model, design)
    designs = search["designs"] if search else []
    picks = sorted(
        {round(i * (len(designs) - 1) / (TABLE_DESIGNS - 1)) for i in range(TABLE_DESIGNS)}
    )
    return (
        _templates()
        .get_template("report.html")
        .render(
            data=data,
            units=units,
            findings=findings(data),
            verdicts=verdicts(data),
            pictures=pictures,
            missing_fields=missing,
            designs=[designs[i] for i in picks] if designs else [],
            descriptions={name: spec.description for name, spec in model.outputs.items()},
            errors=error_rows(data["model"]["card"]["errors"]),
            study=json.dumps(data["study"], indent=2, ensure_ascii=False),
        )
    )


def render_index(entries: list[dict[str, Any]]) -> str:
    """An index of studies, each with a `name`, its `lines` of text, and whether it `failed`."""
    return _templates().get_template("index.html").render(entries=entries)


def _field_pictures(model: Model, design: Inputs) -> tuple[dict[str, str], str]:
    """A picture of each 2-D field, or else the reason that there is none."""
    names = [name for name, spec in model.outputs.items() if spec.grid_axes == 2][:MAX_PICTURES]
    if not names or (grid := model.grid(design)) is None:
        return {}, ""
    result = model.evaluate(design, names, outside="mask")
    if not result.valid[0]:
        return {}, result.reasons[0]
    drawn = {n: figures.field_map(n, result[n][0], grid, model.outputs[n].unit) for n in names}
    return {name: figures.data_url(figure) for name, figure in drawn.items()}, ""


@cache
def _templates() -> Environment:
    folder = files("sensorforge.app") / "templates"
    environment = Environment(
        loader=FunctionLoader(lambda name: (folder / name).read_text(encoding="utf-8")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        distribution_text=distribution_text, quantity=quantity, spread_texts=spread_texts
    )
    return environment
