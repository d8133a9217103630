"""Run a study: the search, then the uncertainty analyses at the design it recommends."""

import json
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from sensorforge.app.plan import Plan, available, make_plan
from sensorforge.app.study import Study
from sensorforge.arrays import Columns, row_count
from sensorforge.errors import located
from sensorforge.files import require_writable
from sensorforge.optimize.front import optimize
from sensorforge.optimize.problem import DesignProblem
from sensorforge.uq.inputs import UncertainInputs, Value
from sensorforge.uq.monte_carlo import dropout_spread, monte_carlo
from sensorforge.uq.sobol import sobol

RESULT_VERSION = 1
LIBRARIES = ("sensorforge", "numpy", "scipy", "torch", "pymoo", "chaospy", "SALib")


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult(Mapping[str, Any]):
    """The contents of `result.json` by key, in SI, with the Monte Carlo samples beside them."""

    data: dict[str, Any]
    samples: Columns
    plan: Plan
    inputs: UncertainInputs
    """The recommended design, or the study's only one."""

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `result.json`, `report.html` and `samples.h5` into `folder`."""
        from sensorforge.app.saving import save

        save(self.data, self.samples, self.plan.model, self.inputs.nominal, Path(folder))

    def __getitem__(self, key: str) -> Any:
        return self.data[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.data)

    def __len__(self) -> int:
        return len(self.data)

    def __repr__(self) -> str:
        from sensorforge.app.summary import answer

        return "\n".join(answer(self.data))


def run(
    study: Study | dict[str, Any] | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
) -> StudyResult:
    """Run a Study or a study file. Files are written only with `out`, once all has succeeded."""
    if not isinstance(study, Study):
        study = Study(**study) if isinstance(study, dict) else Study.read(study)
    with located(str(study.path)) if study.path else nullcontext():
        plan = make_plan(study)
        if out is not None:
            require_writable(Path(out))
        result = _execute(plan)
    if out is not None:
        result.save(out)
    return result


def _execute(plan: Plan) -> StudyResult:
    study, model = plan.study, plan.model
    data: dict[str, Any] = {"format_version": RESULT_VERSION}
    data["title"] = study.title or (study.path.stem if study.path else model.name)
    design: dict[str, Value] = {}
    if plan.problem:
        data["optimize"], design = _search(plan, plan.problem)
    inputs = plan.at(design)
    samples: Columns = {}
    analysed = list(dict.fromkeys(name for names in plan.analysed.values() for name in names))
    # The design itself must be valid; the other outputs may have narrower envelopes.
    if not plan.problem:
        model.evaluate(inputs.nominal, analysed or available(model, inputs.nominal, plan.reported))
    data["nominal"] = _tabulate(plan, model.complete(inputs.nominal))[0]
    data["defaults"] = [name for name in model.base.inputs if name not in study.inputs]
    data["uncertain_inputs"] = {name: dist.table for name, dist in inputs.random.items()}
    data["checks"] = [asdict(check) for check in model.checks(inputs.nominal)]
    data["comparisons"] = {
        method: {name: values[0] for name, values in columns.items() if np.isfinite(values[0])}
        for method, columns in model.comparisons(inputs.nominal).items()
    }
    if study.monte_carlo:
        outputs = plan.analysed["monte_carlo"]
        spreads, samples = monte_carlo(
            model, inputs, outputs, study.monte_carlo.samples, study.seed
        )
        data["monte_carlo"] = {name: asdict(spread) for name, spread in spreads.items()}
        if model.has_dropout:
            spreads = dropout_spread(model, inputs.nominal, outputs, study.seed)
            data["dropout"] = {name: asdict(spread) for name, spread in spreads.items()}
    if study.sobol:
        indices = sobol(model, inputs, plan.analysed["sobol"], study.sobol.samples, study.seed)
        data["sobol"] = {name: asdict(found) for name, found in indices.items()}
    card, shown = model.card, [*data["nominal"]["inputs"], *plan.reported, *analysed]
    data |= {
        "units": {name: model.outputs[name].unit for name in shown if name in model.outputs},
        "study": study.as_dict(model.name),
        "seed": study.seed,
        "model": {"name": model.name, "hash": card["provenance"].get("sha256"), "card": card},
        "versions": {"python": platform.python_version(), **{n: version(n) for n in LIBRARIES}},
    }
    plain = json.loads(json.dumps(data, allow_nan=False, default=_plain))
    return StudyResult(plain, samples, plan, inputs)


def _plain(value: Any) -> Any:
    """A NumPy value as plain Python, and anything else, such as a pint quantity, as text."""
    return (
        np.asarray(value).tolist()
        if isinstance(value, np.ndarray | np.generic | range)
        else str(value)
    )


def _search(plan: Plan, problem: DesignProblem) -> tuple[dict[str, Any], dict[str, Value]]:
    assert plan.study.optimize
    options = plan.study.optimize.model_dump(include={"recommend", "population", "generations"})
    front = optimize(problem, plan.study.seed, **options)
    designs, chosen = _tabulate(plan, problem.nominal(front.unit)), problem.chosen(front.unit)
    for row, design in enumerate(designs):
        design["variables"] = {name: column[row].item() for name, column in chosen.items()}
        design["binding"] = front.binding[row]
    recommended: dict[str, Any] = designs[front.recommended] | {"rule": front.rule}
    senses = {n: "minimize" if sign > 0 else "maximize" for n, sign in problem.objectives.items()}
    found = {"recommended": recommended, "objectives": senses, "search": front.tally}
    return found | {"designs": designs}, recommended["variables"]


def _tabulate(plan: Plan, x: Columns) -> list[dict[str, Any]]:
    """Each row's inputs and outputs. An output with no value there is listed with the reason."""
    model, resolved = plan.model, plan.model.resolve(x)
    together = model.evaluate(x, plan.reported, outside="mask")
    results = {
        name: together if together.valid.all() else model.evaluate(x, [name], outside="mask")
        for name in plan.reported
    }
    return [
        {
            "inputs": {name: column[row % len(column)].item() for name, column in resolved.items()},
            "outputs": {n: r[n][row].tolist() for n, r in results.items() if r.valid[row]},
            "unavailable": {n: r.reasons[row] for n, r in results.items() if not r.valid[row]},
        }
        for row in range(row_count(x))
    ]
