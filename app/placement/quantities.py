"""Quantities in a data file's own units, which need not be SI."""

from sensorforge.errors import InputError
from sensorforge.units import Values, parse_quantity, to_si, unit_of


def convert(values: Values, given: str, unit: str | None, *, difference: bool = False) -> Values:
    """From the unit `given` to `unit`."""
    if given in ("", unit):
        return values
    if unit is None:
        raise InputError(f"the data state no unit to convert '{given}' to. Leave the unit out.")
    zero, one = (to_si(value, unit, None, difference=difference) for value in (0.0, 1.0))
    return (to_si(values, given, unit, difference=difference) - zero) / (one - zero)


def quantity_in(value: object, unit: str | None, *, difference: bool = False) -> float:
    """A bare number, taken to be in `unit`, or text such as "50 mm"."""
    given = unit_of(value)
    number = parse_quantity(str(value).strip().removesuffix(given), None)
    return convert(number, given, unit, difference=difference)
