"""Write SI values as an engineer would: 27.53 mm, 25.00 kPa."""

import math
from typing import Any

# SI unit: (the least size for it, factor, shown unit), largest first.
_SCALES: dict[str, list[tuple[float, float, str]]] = {
    "m": [(1, 1.0, "m"), (1e-5, 1e3, "mm"), (0, 1e6, "µm")],
    "Pa": [(1e6, 1e-6, "MPa"), (1e3, 1e-3, "kPa"), (0, 1.0, "Pa")],
    "Pa*s": [(1, 1.0, "Pa*s"), (0, 1e3, "mPa*s")],
}


def scale_for(size: float, unit: str | None) -> tuple[float, str]:
    """A factor and a unit that suit values of about this size."""
    options = _SCALES.get(unit or "", []) if size else []
    fitting = [(factor, shown) for least, factor, shown in options if abs(size) >= least]
    factor, shown = fitting[0] if fitting else (1.0, unit or "")
    return factor, shown.replace("*", "·").replace("^2", "²").replace("^3", "³")


def heading(name: str, unit: str | None) -> str:
    """A column's or an axis's title, such as "dp [Pa]"."""
    return f"{name} [{unit}]" if unit else name


def quantity(value: Any, unit: str | None = None) -> str:
    """A number to five digits with its unit. A label stays as it is, and a vector is listed."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ", ".join(quantity(item, unit) for item in value)
    factor, shown = scale_for(value, unit)
    scaled = value * factor
    return (
        f"{scaled:,.0f} {shown}".strip()
        if 1e4 <= abs(scaled) < 1e9
        else f"{scaled:.5g} {shown}".strip()
    )


def distribution_text(table: dict[str, Any], unit: str | None) -> str:
    """Such as "normal: mean 50 mm, std 0.1 mm"."""
    given = [(key, value) for key, value in table.items() if key != "dist"]
    shown = (f"{key} {quantity(value, '' if key == 'dof' else unit)}" for key, value in given)
    return f"{table['dist']}: {', '.join(shown)}"


def spread_texts(spread: dict[str, Any], unit: str | None) -> dict[str, str]:
    """A Spread's figures in one unit, rounded to the second digit of its standard deviation."""
    mean, std = spread["mean"], spread["std"]
    factor, shown = scale_for(max(abs(mean), std), unit)
    places = 1 - math.floor(math.log10(max(std, 1e-12 * abs(mean)) * factor)) if std else None

    def digits(value: float) -> str:
        if places is None or not value:
            return f"{value * factor:.6g}"
        if abs(places) > 9:
            return (
                f"{value * factor:.{max(places + math.floor(math.log10(abs(value) * factor)), 0)}e}"
            )
        return f"{round(value * factor, places) + 0.0:,.{max(places, 0)}f}"

    texts = {key: digits(spread[key]) for key in ("mean", "std")}
    texts |= {
        key: " to ".join(map(digits, spread[key])) for key in ("interval", "shortest_interval")
    }
    texts = {key: f"{text} {shown}".strip() for key, text in texts.items()}
    return texts | {"relative": percent(std / abs(mean)) if std < abs(mean) else ""}


def percent(fraction: float) -> str:
    """A fraction as a percentage, to two digits."""
    return f"{100 * fraction:.0f} %" if abs(fraction) >= 0.0995 else f"{100 * fraction:#.2g} %"
