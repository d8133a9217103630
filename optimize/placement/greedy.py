"""Good layouts, quickly: add the most useful sensor at a time, then move each to its best place.

The guide is a Model with the field `gain`: what one more sensor would save, at every site.
"""

import math
import time

import numpy as np

from sensorforge.arrays import Array
from sensorforge.contract import Model
from sensorforge.errors import InfeasibleError
from sensorforge.optimize.placement.sites import Sites


def greedy(guide: Model, sites: Sites, count: int, noise: float, thrift: float = 0.0) -> Array:
    """A layout of `count` sensors, in the order in which they were chosen.

    Args:
        thrift: 0 ignores cost; 1 takes the greatest gain for its cost.
    """
    layout = np.pad(sites.installed, (0, count - len(sites.installed)), constant_values=-1)
    for slot in range(len(sites.installed), count):
        layout[slot] = _best_site(guide, sites, layout[: slot + 1], noise, thrift)
    if layout.min() < 0 and sites.spacing:
        layout = _packed(sites, count)
    if layout.min() < 0:
        rules = "the allowed cells at this spacing" if sites.spacing else "the allowed cells"
        raise InfeasibleError(
            f"Found room for only {np.sum(layout >= 0)} of {count} sensors in {rules}."
        )
    return layout


def exchange(
    guide: Model,
    sites: Sites,
    layout: Array,
    noise: float,
    thrift: float = 0.0,
    sweeps: int = 3,
    deadline: float = math.inf,
) -> Array:
    """Move each new sensor in turn to where it helps the others most."""
    layout = layout.copy()
    for _ in range(sweeps):
        before = layout.copy()
        for slot in range(len(sites.installed), len(layout)):
            if time.monotonic() > deadline:
                return layout
            layout[slot] = -1
            layout[slot] = _best_site(guide, sites, layout, noise, thrift)
        if (layout == before).all():
            break
    return layout


def _best_site(guide: Model, sites: Sites, layout: Array, noise: float, thrift: float) -> int:
    if not (free := sites.free(layout)).any():
        return -1
    gain = guide.evaluate(sites.inputs(layout[None], noise), ["gain"])["gain"].ravel()
    return int(np.argmax(np.where(free, gain / sites.cost**thrift, -1)))


def _packed(sites: Sites, count: int) -> Array:
    """Sensors as close together as allowed, from one corner: it fits more than greed does."""
    layout = np.pad(sites.installed, (0, count - len(sites.installed)), constant_values=-1)
    order = np.lexsort(sites.points.T)
    for slot in range(len(sites.installed), count):
        free = order[sites.free(layout)[order]]
        layout[slot] = free[0] if len(free) else -1
    return layout
