"""Sort a study's [inputs] into fixed values, distributions, design variables and formulas."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sensorforge.errors import InputError, located, resembling, unknown_name
from sensorforge.optimize.variables import Continuous, Discrete, Variable
from sensorforge.specs import Input
from sensorforge.units import dimensions, is_quantity, is_unit, parse_quantity, si_name, unit_of
from sensorforge.uq.distributions import Distribution, distribution
from sensorforge.uq.inputs import Value

_KINDS = ("design", "choices", "expr", "dist")
MAX_CHOICES = 10_000


@dataclass
class StudyInputs:
    """Each input in exactly one of four roles, in SI, and the specs of all but the formulas."""

    fixed: dict[str, Value] = field(default_factory=dict)
    random: dict[str, Distribution] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    formulas: dict[str, str] = field(default_factory=dict)
    specs: dict[str, Input] = field(default_factory=dict)


def sort_inputs(
    given: Mapping[str, Any], known: Mapping[str, Input], used: set[str]
) -> StudyInputs:
    """Read each entry. A name that is not `known` to the model must be `used` by a formula."""
    inputs = StudyInputs()
    for name, entry in given.items():
        if name not in known and name not in used:
            error = unknown_name("input", name, known)
            raise InputError(f"{error} Another name is allowed only if a formula uses it.")
        with located(f"inputs.{name}"):
            left_out = [other for other in known if other not in given and len(other) > 3]
            if name not in known and (meant := resembling(name, left_out, cutoff=0.88)):
                raise InputError(
                    f"did you mean '{meant}'? If not, give '{meant}' too, or it would stand at "
                    "its default unnoticed."
                )
            spec = known.get(name, Input())
            if isinstance(entry, Mapping) and "expr" in entry:
                _only(entry, "expr")
                inputs.formulas[name] = str(entry["expr"])
                continue
            if spec.unit is None and spec.choices is None and not isinstance(spec.default, str):
                spec = replace(spec, unit=_written_unit(entry))
            inputs.specs[name] = spec
            if not isinstance(entry, Mapping):
                inputs.fixed[name] = _value(entry, spec)
            elif "design" in entry or "choices" in entry:
                inputs.variables[name] = _variable(entry, spec)
            elif "dist" in entry:
                _require_numeric(spec)
                inputs.random[name] = distribution(entry, spec.unit)
            else:
                raise InputError(
                    f"a table needs one of the keys {', '.join(_KINDS)}; got {list(entry)}"
                )
    return inputs


def _variable(entry: Mapping[str, Any], spec: Input) -> Variable:
    kind = "design" if "design" in entry else "choices"
    _only(entry, kind, "tolerance")
    if not isinstance(entry[kind], list | tuple | range | np.ndarray):
        raise InputError(f"{kind} must be a list; got {entry[kind]!r}")
    if not 0 < len(entry[kind]) <= MAX_CHOICES:
        raise InputError(f"{kind} must hold 1 to {MAX_CHOICES:,} values")
    values = [_value(value, spec) for value in entry[kind]]
    numbers = [value for value in values if isinstance(value, float)]
    tolerance = None
    if "tolerance" in entry:
        with located("tolerance"):
            if not isinstance(entry["tolerance"], Mapping) or len(numbers) < len(values):
                raise InputError(
                    'takes a numeric variable and a table like { dist = "normal", std = 0.1 }'
                )
            tolerance = distribution(entry["tolerance"], spec.unit, deviation=True)
    if kind == "design":
        _require_numeric(spec)
        if not len(values) == len(numbers) == 2 or not numbers[0] < numbers[1]:
            raise InputError(f"design must be [low, high], with low below high; got {entry[kind]}")
        return Continuous(numbers[0], numbers[1], tolerance)
    if 0 < len(numbers) < len(values):
        raise InputError("choices must be all numbers or all labels")
    return Discrete(tuple(sorted(set(numbers)) or dict.fromkeys(values)), tolerance)


def _value(entry: object, spec: Input) -> Value:
    if spec.choices is not None:
        return match_choice(str(entry), spec.choices)
    if spec.unit is None and isinstance(entry, bool):
        return float(entry)
    if (
        spec.unit is None
        and isinstance(entry, str)
        and (isinstance(spec.default, str) or _is_label(entry))
    ):
        return entry
    return parse_quantity(entry, spec.unit)


def _is_label(text: str) -> bool:
    """For an input without a declared unit: "brass" and "2-wire" are labels; "5mm" is not."""
    if re.fullmatch(r"\d+[A-Z]", text):
        raise InputError(
            f"'{text}' could be a label or a quantity. Put a space before a unit; for a label, "
            "give the function's parameter a text default."
        )
    unit = unit_of(text)
    joined = bool(unit) and " " not in text.strip() and not unit.startswith(",")
    return not is_quantity(text) or (joined and not is_unit(unit))


def match_choice(text: str, choices: tuple[str, ...]) -> str:
    """The choice that `text` names, in any letter case."""
    for choice in choices:
        if choice.lower() == text.strip().lower():
            return choice
    raise unknown_name("choice", text, choices)


def _written_unit(entry: Any) -> str | None:
    """The SI form of the first unit written in an entry, for an input that declares none."""
    if isinstance(entry, Mapping):
        entry = list(entry.values())
    if isinstance(entry, list | tuple):
        return next((unit for item in entry if (unit := _written_unit(item)) is not None), None)
    unit = "" if isinstance(entry, str) and _is_label(entry) else unit_of(entry)
    if unit:
        parse_quantity(entry, None)  # for its message, if the number is at fault and not the unit
    return si_name(dimensions(unit)) if unit else None


def _only(entry: Mapping[str, Any], *keys: str) -> None:
    for key in entry:
        if key not in keys:
            raise unknown_name(f"key beside '{keys[0]}'", key, keys)


def _require_numeric(spec: Input) -> None:
    if spec.choices is not None:
        raise InputError(f"takes one of {', '.join(spec.choices)}, or {{ choices = [...] }}")
