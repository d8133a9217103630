"""Check a whole study against its model, before any long work, and set up its loops."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sensorforge.app.catalog import find_model
from sensorforge.app.study import Optimize, Study
from sensorforge.app.study_inputs import StudyInputs, sort_inputs
from sensorforge.contract import Inputs, Model
from sensorforge.derived import DerivedModel, require_scalar
from sensorforge.errors import InputError, located, unknown_name
from sensorforge.expressions import names_in, parse_constraint
from sensorforge.function import wrap
from sensorforge.optimize.problem import Constraint, DesignProblem
from sensorforge.uq.inputs import UncertainInputs, Value


@dataclass(frozen=True)
class Plan:
    """A study made ready to run.

    Attributes:
        reported: The outputs, fields aside, to tabulate for each design.
        analysed: The scalar outputs of "monte_carlo" and "sobol", where the study has them.
    """

    study: Study
    model: DerivedModel
    inputs: StudyInputs
    correlations: dict[tuple[str, str], float]
    reported: list[str]
    analysed: dict[str, list[str]]
    problem: DesignProblem | None = None

    def at(self, design: dict[str, Value]) -> UncertainInputs:
        """The inputs of one design as it is built, tolerances included."""
        fixed, random = dict(self.inputs.fixed), dict(self.inputs.random)
        for name, value in design.items():
            if tolerance := self.inputs.variables[name].tolerance:
                random[name] = tolerance.shifted(float(value))
            else:
                fixed[name] = value
        return UncertainInputs(fixed, random, self.correlations)

    @property
    def middle(self) -> UncertainInputs:
        """The inputs with each design variable in the middle of its range."""
        half = np.array(0.5)
        return self.at({name: v.decode(half).item() for name, v in self.inputs.variables.items()})


def make_plan(study: Study) -> Plan:
    """Raise InputError for the first fault in the study, or return its Plan."""
    base = _base_model(study)
    inputs = sort_inputs(study.inputs, base.inputs, _names_in_formulas(study))
    plan = Plan(
        study, DerivedModel(base, inputs.specs, inputs.formulas), inputs, _pairs(study), [], {}
    )
    if inputs.variables and not study.optimize:
        raise InputError(
            f"{', '.join(inputs.variables)}: a design variable needs an [optimize] table."
        )
    middle = plan.middle
    middle.check_correlations()
    base.limits(plan.model.base_inputs(middle.nominal))  # a bare function shows its outputs now
    model = DerivedModel(base, inputs.specs, inputs.formulas).with_formulas(study.outputs)

    reported = [n for n in (*base.outputs, *study.outputs) if not model.outputs[n].is_field]
    analysed = {}
    for key, table in (("monte_carlo", study.monte_carlo), ("sobol", study.sobol)):
        if table:
            with located(f"[{key}]"):
                analysed[key] = list(dict.fromkeys(table.outputs or _usual(plan, model, reported)))
                model = model.with_scalars(analysed[key])
                if not middle.random:
                    raise InputError("no input is uncertain. Give one a dist or a tolerance.")
    plan = replace(plan, model=model, reported=reported, analysed=analysed)
    if study.optimize:
        with located("[optimize]"):
            return _with_problem(plan, study.optimize)
    return plan


def available(model: Model, inputs: Inputs, names: list[str]) -> list[str]:
    """The outputs whose envelope holds at these inputs, or all if that of the first does not."""
    holding = [n for n in names if all(limit.holds() for limit in model.limits(inputs, [n]))]
    return holding if names[:1] == holding[:1] else names


def _usual(plan: Plan, model: Model, reported: list[str]) -> list[str]:
    """What to analyse if the study does not say: what a search reads, or else every scalar."""
    if table := plan.study.optimize:
        constrained = names_in(" ".join(table.constraints))
        scalars = [n for n in reported if n in constrained and not model.outputs[n].shape]
        return [*table.minimize, *table.maximize, *scalars]
    names = []
    for name in available(model, plan.middle.nominal, reported):
        shape = model.outputs[name].shape
        names += [f"{name}[{i}]" for i in range(shape[0])] if len(shape) == 1 else [name]
    return names


def _with_problem(plan: Plan, table: Optimize) -> Plan:
    objectives = dict.fromkeys(table.minimize, 1) | dict.fromkeys(table.maximize, -1)
    if not objectives:
        raise InputError("name at least one output to minimize or maximize.")
    if both := set(table.minimize) & set(table.maximize):
        raise InputError(f"cannot both minimize and maximize {', '.join(sorted(both))}.")
    if not plan.inputs.variables:
        raise InputError("no input is free. Give one a range, like { design = [0.4, 0.7] }.")
    if table.recommend is not None and table.recommend not in objectives:
        raise unknown_name("objective to recommend by", table.recommend, objectives)
    model = plan.model.with_scalars(objectives)
    constraints: list[Constraint] = []
    for text in table.constraints:
        for gap in parse_constraint(text, model.outputs):
            require_scalar(text, gap.spec)
            constraints.append(Constraint(text, f"constraint {len(constraints) + 1}"))
            model = model.with_outputs({constraints[-1].gap: gap})
    monte_carlo, sobol = plan.study.monte_carlo, plan.study.sobol
    problem = DesignProblem(
        model,
        plan.inputs.variables,
        UncertainInputs(plan.inputs.fixed, plan.inputs.random),
        objectives,
        constraints,
        guarded=[name for names in plan.analysed.values() for name in names],
        correlated=frozenset(name for pair in plan.correlations for name in pair),
        samples=max(monte_carlo.samples if monte_carlo else 1, 4 * sobol.samples if sobol else 1),
    )
    reported = list(dict.fromkeys([*plan.reported, *objectives]))
    return replace(plan, model=model, reported=reported, problem=problem)


def _base_model(study: Study) -> Model:
    if isinstance(study.model, str):
        return find_model(study.model, study.path.parent if study.path else Path(), study.inputs)
    return study.model if isinstance(study.model, Model) else wrap(study.model, study.inputs)


def _names_in_formulas(study: Study) -> set[str]:
    texts = [str(e["expr"]) for e in study.inputs.values() if isinstance(e, dict) and "expr" in e]
    texts += study.outputs.values()
    if study.optimize:
        texts += [*study.optimize.minimize, *study.optimize.maximize, *study.optimize.constraints]
    for table in (study.monte_carlo, study.sobol):
        texts += [text for text in table.outputs if not text.isidentifier()] if table else []
    return names_in(" ".join(texts))


def _pairs(study: Study) -> dict[tuple[str, str], float]:
    pairs: dict[tuple[str, str], float] = {}
    for correlation in study.correlations:
        a, b = sorted(correlation.between)
        if a == b or (a, b) in pairs:
            raise InputError(f"correlations: {a} and {b} must differ, and appear together once.")
        pairs[a, b] = correlation.r
    return pairs
