"""Judge one orifice design against ISO 5167-2, and against cavitation or a gas's expansion."""

from dataclasses import replace

import numpy as np

from sensorforge.arrays import Columns
from sensorforge.contract import Model
from sensorforge.physics.orifice import gas, iso5167, trust
from sensorforge.physics.orifice.flow import REYNOLDS, Flow
from sensorforge.specs import Check, Limit

ATMOSPHERE = 101_325.0
WATER_VAPOUR_PRESSURE = 2339.0  # Pa absolute, at 20 degC
DENSEST_GAS = 300.0  # kg/m^3; anything denser is taken for a liquid
NEGLIGIBLE_EXPANSION = 0.004  # dp / p at which a gas's expansibility falls to about 0.999


def design_checks(x: Columns, model: Model) -> list[Check]:
    """One Check for each limit of use, and one for the fluid."""
    flow = Flow.of(x)
    reynolds = Limit("Reynolds number", flow.reynolds, low=iso5167.lowest_reynolds(flow)[0])
    checks = [_as_check(limit) for limit in (*iso5167.geometry_limits(flow), reynolds)]
    expanded = 100 * iso5167.COVERAGE_FACTOR * trust.cd_uncertainty(flow)[0]
    basis = (
        "Its own uncertainty of Cd is" if iso5167.applies(flow)[0] else "Cd rests on the solver, to"
    )
    note = f"{basis} ±{expanded:.2g} % (k = {iso5167.COVERAGE_FACTOR})."
    return [*checks[:-1], replace(checks[-1], note=note), *_fluid_checks(x, model)]


def _as_check(limit: Limit) -> Check:
    scale, unit = (1e3, " mm") if limit.unit == "m" else (1, "")
    passed = not limit.broken()[0]
    values = np.array([limit.low, limit.high, limit.values[0]]) * scale
    near_miss = not passed and np.isclose(values[:2], values[2], rtol=1e-3).any()
    low, high, found = (
        f"{value:,.0f}" if value >= 1e4 else f"{value:,.{7 if near_miss else 4}g}"
        for value in values
    )
    bounds = f"at least {low}" if high == "inf" else f"from {low} to {high}"
    return Check(iso5167.NAME, f"{limit.name} {bounds}{unit}", found + unit, passed)


def _fluid_checks(x: Columns, model: Model) -> list[Check]:
    result = model.evaluate(x, ["dp"], outside="mask")
    if not result.valid[0]:
        return []
    dp, outlet = result["dp"][0], x["outlet_pressure"][0] + ATMOSPHERE
    if gas.is_gas(x)[0]:
        ratio = 1 - dp / x["gas_pressure"]
        factor = iso5167.expansibility(x["beta"], ratio, x["isentropic_exponent"])[0]
        needed, found = f"p2 / p1 at least {iso5167.MIN_PRESSURE_RATIO}", f"{ratio[0]:.4f}"
        passed = bool(ratio[0] >= iso5167.MIN_PRESSURE_RATIO)
        return [
            Check("Gas expansion", needed, found, passed, f"The expansibility is {factor:.4f}.")
        ]
    if x["density"][0] < DENSEST_GAS:
        share = dp / (outlet + dp)
        needed = f"dp under {NEGLIGIBLE_EXPANSION:.1%} of the gas's absolute pressure"
        passed = bool(share < NEGLIGIBLE_EXPANSION)
        advice = (
            "" if passed else "Give gas_pressure and isentropic_exponent to allow for expansion."
        )
        return [Check("Incompressible flow", needed, f"{share:.2%}", passed, advice)]
    # Past the solver's range the flow no longer changes with Re, so its top stands in.
    thicker = x["viscosity"] * np.maximum(Flow.of(x).reynolds / REYNOLDS[1], 1)
    result = model.evaluate(x | {"viscosity": thicker}, ["min_pressure"])
    lowest = result["min_pressure"][0] + ATMOSPHERE
    found = f"{lowest / 1e3:.1f} kPa absolute"
    needed = "lowest pressure above the vapour pressure of water at 20 °C, 2.3 kPa absolute"
    return [Check("Cavitation", needed, found, bool(lowest > WATER_VAPOUR_PRESSURE))]
