"""Push blocks of samples through a Model, and refuse to go on if any row is invalid."""

from collections.abc import Callable, Sequence

import numpy as np

from sensorforge.arrays import Array, Columns, blocks, describe_row
from sensorforge.contract import Model
from sensorforge.errors import EnvelopeError, ModelError
from sensorforge.parallel import progress
from sensorforge.uq.inputs import UncertainInputs


def propagate(
    model: Model,
    inputs: UncertainInputs,
    outputs: list[str],
    count: int,
    uniforms: Callable[[slice], Array],
    label: str,
    keep_inputs: bool = False,
) -> Columns:
    """(count,) values of each scalar output, and of each random input if they are to be kept.

    Args:
        uniforms: Gives the (rows, d) uniforms of each block, in order.
    """
    names = [*(inputs.random if keep_inputs else ()), *outputs]
    samples = {name: np.empty(count) for name in names}
    for rows in progress(blocks(count, model.block_rows(outputs)), label):
        x = inputs.from_uniform(uniforms(rows))
        result = model.evaluate(x, outputs, outside="mask")
        if not result.valid.all():
            raise _refusal(model, x, outputs, result.valid, result.reasons, label)
        for name, column in samples.items():
            column[rows] = result[name] if name in result else x[name]
    return samples


def _refusal(
    model: Model, x: Columns, outputs: list[str], valid: Array, reasons: Sequence[str], label: str
) -> Exception:
    row = int(np.argmin(valid))
    count = f"{label}: {np.sum(~valid):,} of a block of {len(valid):,} samples"
    where = f"The first is at {describe_row(x, row)}. Dropping them would bias the result"
    broken = (limit.broken() for limit in model.limits(x, outputs))
    if any(rows[row % len(rows)] for rows in broken):
        return EnvelopeError(
            f"{count} fall outside the envelope of {model.name}: {reasons[row]}. {where}: "
            "move the design inward, or use a narrower or bounded distribution."
        )
    return ModelError(f"{count} failed in {model.name}: {reasons[row]}. {where}.")
