"""The report's pictures. Colours are from the Okabe-Ito set, safe for colour-blind readers."""

import base64
import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sensorforge.app.formatting import heading, scale_for
from sensorforge.arrays import Array
from sensorforge.grid import Grid

BLUE, ORANGE, SKY, GREY = "#0072b2", "#d55e00", "#56b4e9", "#444444"
SLENDEREST = 10  # a field longer than this many widths is drawn stretched across
STYLE: Any = {
    "text.parse_math": False,  # a name with $ in it stays text
    "svg.fonttype": "none",
    "svg.hashsalt": "sensorforge",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}


def style() -> Any:
    """The context in which to draw and embed figures."""
    return matplotlib.rc_context(STYLE)


def data_url(figure: Figure) -> str:
    """The figure as an SVG for an <img>, where nothing in it can run."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def pareto(search: dict[str, Any], units: dict[str, str | None]) -> Figure:
    """The first objective against the next two, and against the first design variable."""
    designs, best = search["designs"], search["recommended"]
    (first, *others), variable = search["objectives"], next(iter(best["variables"]))
    figure = Figure((9, 3.4), layout="constrained")
    pairs = [(("outputs", first), ("outputs", name)) for name in others[:2]]
    pairs.append((("variables", variable), ("outputs", first)))
    for axes, pair in zip(figure.subplots(1, len(pairs)), pairs, strict=True):
        points, marked = [], []
        for (part, name), axis in zip(pair, (axes.xaxis, axes.yaxis), strict=True):
            values = np.array([design[part][name] for design in (*designs, best)])
            values, label = _scaled(values, name, units.get(name))
            axis.set_label_text(label)
            points.append(values[:-1])
            marked.append(values[-1:])
        axes.plot(*points, "o", color=BLUE, markersize=3.5, label="best trade-offs")
        axes.plot(*marked, "*", color=ORANGE, markersize=15, label="recommended")
        axes.grid(alpha=0.25)
    figure.axes[0].legend()
    return figure


def histogram(name: str, values: Array, spread: dict[str, Any], unit: str | None) -> Figure:
    """The samples of one output, with their 95 % interval."""
    factor, shown = scale_for(max(abs(spread["mean"]), spread["std"]), unit)
    low, high = (end * factor for end in spread["interval"])
    reach = (high - low) / 2 or spread["std"] * factor
    counts, edges = np.histogram(values * factor, 70, (low - reach, high + reach))
    figure = Figure((4.5, 2.9), layout="constrained")
    axes = figure.subplots()
    axes.stairs(counts, edges, fill=True, color=SKY)
    axes.vlines([low, high], 0, counts.max(), GREY, "dashed", linewidth=1, label="95 % interval")
    axes.set(xlabel=heading(name, shown), ylabel="samples")
    axes.locator_params("x", nbins=5)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97))
    return figure


def sobol_bars(name: str, indices: dict[str, Any]) -> Figure:
    """First-order and total indices with their 95 % intervals, for the 15 largest sources."""
    sources = sorted(indices["total"], key=indices["total"].get)[-15:]
    figure = Figure((9, 1.2 + 0.42 * len(sources)), layout="constrained")
    axes, rows = figure.subplots(), np.arange(len(sources))
    for key, label, shift, colour in (
        ("total", "total", 0.19, BLUE),
        ("first", "first order", -0.19, SKY),
    ):
        values = np.array([indices[key][source] for source in sources])
        upper = np.array([indices[f"{key}_interval"][source][1] for source in sources])
        axes.barh(rows + shift, values, 0.36, xerr=upper - values, color=colour, label=label)
    axes.set_yticks(rows, sources)
    axes.set_xlabel(f"share of the variance of {name}")
    axes.legend(loc="lower right")
    return figure


def field_map(name: str, values: Array, grid: Grid, unit: str | None) -> Figure:
    """One row's 2-D field on its true geometry; a vector or complex field by its magnitude."""
    if values.dtype.kind == "c":
        name, values = f"|{name}|", np.abs(values)
    if values.ndim == 3:
        name, values = f"|{name}|", np.linalg.norm(values, axis=-1)
    (along_name, along), (across_name, across) = ((n, f[0]) for n, f in grid.faces.items())
    if grid.axisymmetric:
        across, values = np.r_[-across[:0:-1], across], np.hstack([values[:, ::-1], values])
    factor, length_unit = scale_for(np.ptp(across), "m")
    values, label = _scaled(values, name, unit)
    figure = Figure((9, 2.2), layout="constrained")
    axes: Axes = figure.subplots()
    mesh = axes.pcolormesh(
        along * factor, across * factor, values.T, cmap="viridis", rasterized=True
    )
    # A mesh is fine where things happen, so leaving out coarse outer cells zooms in on them.
    coarse = np.diff(along)[[0, -1]] > 1.5 * np.median(np.diff(along))
    shown = np.quantile(along, np.where(coarse, [0.04, 0.93], [0, 1]))
    axes.set_xlim(*shown * factor)
    axes.set(xlabel=heading(along_name, length_unit), ylabel=heading(across_name, length_unit))
    axes.set(aspect=max(np.ptp(shown) / np.ptp(across) / SLENDEREST, 1), facecolor="#bbbbbb")
    figure.colorbar(mesh, cax=axes.inset_axes((1.015, 0, 0.018, 1)))
    axes.set_title(label, loc="left", fontsize=10)
    return figure


def _scaled(values: Array, name: str, unit: str | None) -> tuple[Array, str]:
    if values.dtype.kind == "U":
        return values, name
    factor, shown = scale_for(np.nanmax(np.abs(values)), unit)
    return values * factor, heading(name, shown)
