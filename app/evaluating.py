"""Evaluate a model for each row of a table, or each run of a data file."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from sensorforge.app.reading.columns import dataset_of
from sensorforge.app.reading.formats import read
from sensorforge.app.reading.writing import (
    HDF5,
    VTK,
    Results,
    entries,
    require_results,
    write_results,
)
from sensorforge.app.table_writing import write_table
from sensorforge.app.tables import Table
from sensorforge.app.tabulate import as_text, read_columns
from sensorforge.app.training.fields import arranged
from sensorforge.arrays import Array, Columns, row_count
from sensorforge.contract import Model, Outside
from sensorforge.errors import EnvelopeError, InputError, located
from sensorforge.result import Result
from sensorforge.surrogates.learned.layout import Layout
from sensorforge.surrogates.learned.model import LearnedModel
from sensorforge.units import to_si


def evaluate_table(
    model: Model,
    source: Path,
    target: Path,
    *,
    outputs: list[str] | None = None,
    outside: Outside = "raise",
    decimal: str | None = None,
    keep: Sequence[str] = (),
) -> list[str]:
    """Write `source` with the outputs added, in SI, and return notes on what was done.

    Args:
        target: CSV, HDF5 or VTK, by its suffix. The last two take the fields too by default.
        decimal: The decimal mark, where the table leaves it in doubt.
        keep: Headings to carry through although they look like a misspelt input.
    """
    if not model.inputs:
        raise InputError(f"{model.name} names no inputs, so no column can be matched to one.")
    if target.suffix.lower() in (".xlsx", ".xls", ".npz", ".mat", ".nc"):
        raise InputError(f"{target}: results are written as .csv, .h5, .vtu or .vtk.")
    require_results(target)
    table, mark, is_table = None, ".", target.suffix.lower() not in (*HDF5, *VTK)
    places: Sequence[object]
    if isinstance(model, LearnedModel) and (model.encoding.fields or not source.is_file()):
        x, places, notes = _arrays(model, source, decimal)
        model = model.suiting(x)
    else:
        blank = None if outside == "raise" else np.nan
        table, x, mark = read_columns(source, model.inputs, decimal, keep, blank)
        places, notes = table.lines, list(table.notes)
    if outputs is None and (not is_table or all(s.is_field for s in model.outputs.values())):
        outputs = list(model.outputs) or None
    with located(str(source)):
        result = model.evaluate(x, outputs, outside="mask" if outside == "raise" else outside)
        invalid = np.flatnonzero(~result.valid)
        if invalid.size and outside == "raise":
            lead = "line " if table else ""
            first = "; ".join(f"{lead}{places[row]}: {result.reasons[row]}" for row in invalid[:3])
            raise EnvelopeError(
                f"{invalid.size:,} of {len(places):,} rows have no valid result. {first}. "
                "Pass --outside mask to write the rest, or fewer --outputs."
            )

    marks = (
        {} if outside == "raise" else {"valid": result.valid, "reason": np.array(result.reasons)}
    )
    fields = {name: values for name, values in result.items() if model.outputs[name].is_field}
    units, written = {name: spec.unit for name, spec in model.specs.items()}, str(target)
    if table and is_table and not fields:
        _beside(target, table, mark, result, marks, units)
    else:
        given = {name: values for name, values in x.items() if not model.inputs[name].shape}
        if table:  # its other columns, as they were
            own = dataset_of(table, str(source), mark)
            others = own.arrays.keys() - {
                c.written for c in table.columns if c.name in map(str.lower, x)
            }
            names = {
                n: f"given {n}" if n in (*result, *marks) else n for n in own.arrays if n in others
            }
            given = {new: own.arrays[name] for name, new in names.items()} | given
            units = {new: own.units.get(name) for name, new in names.items()} | units
        columns = given | {n: a for n, a in result.items() if n not in fields} | marks
        layout = _layouts(model, x, next(iter(fields), ""))
        written = write_results(target, Results(columns, fields, units, layout))

    notes.insert(0, f"Wrote {len(places):,} rows to {written}.")
    if defaults := [n for n, spec in model.inputs.items() if n not in x and not spec.optional]:
        notes.append(f"Not in the table, so at their defaults: {', '.join(defaults)}.")
    if invalid.size:
        notes.append(f"{invalid.size:,} rows are not valid; the column 'reason' says why.")
    return notes


def _arrays(
    model: LearnedModel, source: Path, decimal: str | None
) -> tuple[Columns, list[str], list[str]]:
    """The inputs from a data file, where each row stands, and notes."""
    whole = read(source, decimal, list(model.inputs))
    with located(str(source)):
        (data, names), x = whole.within(model.inputs), {}
        for name, (key, spec) in zip(names, model.inputs.items(), strict=True):
            values, unit, _ = data.in_si(name)
            if unit is not None and spec.unit is not None:
                with located(name):
                    values = to_si(values, unit, spec.unit)
            x[key] = (
                arranged(data, names, values)[0] if values.ndim > len(spec.shape) > 0 else values
            )
        count = row_count(model.suiting(x).complete(x))
    return x, [data.place(row).removeprefix(f"{source}, ") for row in range(count)], data.notes


def _layouts(model: Model, x: Columns, field: str) -> Callable[[int], Layout]:
    """Where a row's field lies. All the rows' grids are built in one call."""
    if isinstance(model, LearnedModel):
        return lambda row: model.layouts[field]
    grid = model.grid(x) if field else None
    centres = grid.coordinates if grid else {}

    def layout(row: int) -> Layout:
        spec = model.outputs[field]
        if grid:
            axes = {name: lines[row % len(lines)] for name, lines in centres.items()}
            return Layout(spec.shape, axes, units={name: grid.unit(name) for name in axes})
        sizes = zip("xyz", spec.shape[: spec.grid_axes], strict=False)
        return Layout(spec.shape, {name: np.arange(float(size)) for name, size in sizes})

    return layout


def _beside(
    target: Path,
    table: Table,
    mark: str,
    result: Result,
    marks: Columns,
    units: dict[str, str | None],
) -> None:
    """The table as it was written, and then the new columns."""
    added: dict[str, Array | Sequence[str]] = {}
    for name, values in result.items():
        added |= entries(name, values, units)
    added |= {n: a.tolist() if a.dtype.kind == "U" else a for n, a in marks.items()}
    taken = {text.split(" [")[0].lower() for text in added}
    own = [f"given {c.heading}" if c.name in taken else c.heading for c in table.columns]
    carried = [as_text(column, mark) for column in table.columns]
    write_table(target, [*own, *added], [*carried, *added.values()])
