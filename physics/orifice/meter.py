"""The orifice meter as a Sensor: its names and units, its envelope, and its similarity laws."""

from typing import Any

import numpy as np

from sensorforge.arrays import Array, Columns
from sensorforge.contract import Model
from sensorforge.errors import SolverError
from sensorforge.grid import Grid
from sensorforge.physics.orifice import (
    conformity,
    correction,
    gas,
    iso5167,
    readings,
    sampling,
    trust,
)
from sensorforge.physics.orifice.flow import (
    BETA,
    DIAMETER,
    REYNOLDS,
    TAPS,
    THICKNESS,
    Flow,
    ideal_dp,
)
from sensorforge.physics.orifice.mesh import GRID, build_mesh
from sensorforge.physics.sensor import Run, Sensor, Source
from sensorforge.specs import Check, Input, Limit, Output

_FLUID = build_mesh(0.5, 0.02).fluid
_FIELDS = ("velocity_field", "pressure_field")


def _usual_thickness(x: Columns) -> Array:
    return 0.02 * x["pipe_diameter"]


def _logarithms(scalars: Array, flow: Flow) -> tuple[Array, Array]:
    """ln Cd and ln loss."""
    return readings.log_cd(scalars, flow), scalars[:, readings.LOG_LOSS].astype(np.float64)


INPUTS = {
    "beta": Input("", BETA, 0.5, description="bore over pipe diameter"),
    "pipe_diameter": Input("m", DIAMETER, 0.05, description="inside diameter D"),
    "plate_thickness": Input(
        "m",
        (THICKNESS[0] * DIAMETER[0], THICKNESS[1] * DIAMETER[1]),
        0.001,
        description="square-edged, without a bevel; 0.02 D if not given",
        rule=_usual_thickness,
    ),
    "velocity": Input("m/s", (1e-5, 200.0), 2.0, description="mean over the pipe"),
    "density": Input("kg/m^3", (0.01, 25_000.0), 998.2, description="water at 20 °C by default"),
    "viscosity": Input("Pa*s", (1e-6, 1e4), 1.002e-3, description="dynamic"),
    "outlet_pressure": Input("Pa", (-101_325.0, 1e9), 0.0, description="gauge, 10 D downstream"),
    "taps": Input(default="flange", choices=TAPS, description="where dp is measured"),
    "gas_pressure": Input(
        "Pa",
        (0.0, 1e9),
        0.0,
        description="absolute, at the upstream tap; 0 for a liquid",
        optional=True,
    ),
    "isentropic_exponent": Input(
        "", (0.0, 10.0), 0.0, description="of a gas; 0 for a liquid", optional=True
    ),
}
OUTPUTS = {
    "cd": Output("", description="discharge coefficient, best estimate"),
    "dp": Output("Pa", description="differential pressure, best estimate"),
    "cd_cfd": Output("", description="discharge coefficient, as the solver gives it"),
    "dp_cfd": Output("Pa", description="differential pressure, as the solver gives it"),
    "pressure_loss": Output("Pa", description="permanent loss due to the plate, best estimate"),
    "pressure_loss_cfd": Output("Pa", description="permanent loss, as the solver gives it"),
    "min_pressure": Output("Pa", description="lowest gauge pressure in the meter"),
    "mass_flow": Output("kg/s", description="mass flow rate"),
    "reynolds": Output("", description="pipe Reynolds number"),
    "velocity_field": Output("m/s", (*GRID, 2), "axial and radial velocity", 2, _FLUID),
    "pressure_field": Output("Pa", GRID, "gauge pressure", 2, _FLUID),
}
CORRECTED = {"cd": "cd_cfd", "dp": "dp_cfd", "pressure_loss": "pressure_loss_cfd"}


class Orifice(Sensor):
    name = "orifice"
    description = "Square-edged orifice plate in a round pipe, for liquids and gases"
    solver = "OpenFOAM simpleFoam, axisymmetric, k-omega SST, limitedLinearV, 128 x 64 cells"
    inputs, outputs, corrected = INPUTS, OUTPUTS, CORRECTED
    exact = ("mass_flow", "reynolds")
    sampled_dimensions = sampling.DIMENSIONS

    def place(self, unit: Array) -> Columns:
        return sampling.place(unit)

    def features(self, x: Columns) -> Array:
        return Flow.of(x).features()

    def solve(self, features: Array) -> Run:
        from sensorforge.physics.orifice.solver import solve  # SciPy is slow to import

        beta = float(features[0])
        reynolds, thickness = np.exp(features[1:]).tolist()
        try:
            solution = solve(beta, reynolds, thickness)
        except SolverError as error:
            return Run.failed(str(error), readings.COUNT, {n: OUTPUTS[n].shape for n in _FIELDS})
        scale = (beta**-4 - 1) / 2
        pressure = solution.pressure / scale
        loss = readings.plate_loss(pressure, beta, thickness, solution.friction / 2 / scale)
        fields = {"velocity_field": solution.velocity * beta**2, "pressure_field": pressure}
        return Run(
            readings.scalars_of(pressure, beta, thickness, loss),
            {name: values.astype(np.float32) for name, values in fields.items()},
            {"iterations": solution.iterations, "cd_drift": solution.drift},
        )

    def decode(
        self, x: Columns, names: list[str], source: Source, anchor: Source | None
    ) -> Columns:
        flow, wanted = Flow.of(x), set(names)
        out = {"reynolds": flow.reynolds}
        if "mass_flow" in wanted:
            area = np.pi / 4 * np.square(flow.diameter)
            out["mass_flow"] = x["density"] * x["velocity"] * area
        if fields := [name for name in _FIELDS if name in wanted]:
            for name, values in source.fields(flow.features(), fields).items():
                gain, datum = (part.astype(np.float32) for part in self._field_scale(name, x))
                values *= gain
                out[name] = values + datum if datum.any() else values
        if wanted <= {*self.exact, *_FIELDS}:
            return out

        scale, corrected = ideal_dp(x), wanted & CORRECTED.keys()
        nearest = correction.nearest_standard(flow) if corrected else flow
        is_own_anchor = anchor is source and nearest is flow
        if is_own_anchor and wanted <= {*CORRECTED, *self.exact, *_FIELDS}:
            estimates = {"": correction.log_standard(flow)}  # the source would cancel out
        else:
            scalars = source.scalars(flow.features())
            if "min_pressure" in wanted:
                dip = np.minimum(scalars[:, readings.EDGE_PRESSURE], 0)
                out["min_pressure"] = x["outlet_pressure"] + scale * dip
            estimates = {"_cfd": (solved := _logarithms(scalars, flow))}
            if anchor is not None and corrected:
                anchored = solved
                if not is_own_anchor:
                    anchored = _logarithms(anchor.scalars(nearest.features()), nearest)
                shifts = correction.log_corrections(flow, nearest, *anchored)
                estimates[""] = (solved[0] + shifts[0], solved[1] + shifts[1])
        for suffix, (log_cd, log_loss) in estimates.items():
            if wanted & {f"cd{suffix}", f"dp{suffix}"}:
                cd = out[f"cd{suffix}"] = np.exp(log_cd)
                out[f"dp{suffix}"] = scale / np.square(cd)
            if f"pressure_loss{suffix}" in wanted:
                out[f"pressure_loss{suffix}"] = scale * np.exp(log_loss)
        if "" in estimates and gas.is_gas(x).any():
            rise = gas.rise(x, scale * np.exp(-2 * estimates[""][0]))
            out |= {name: out[name] * rise for name in ("dp", "pressure_loss") if name in out}
        return out

    def limits(self, x: Columns, names: list[str]) -> list[Limit]:
        flow, solved = Flow.of(x), set(names) - set(self.exact)
        if not solved:
            return []
        limits = [
            Limit("plate_thickness / pipe_diameter", flow.thickness, *THICKNESS),
            Limit("reynolds", flow.reynolds, low=REYNOLDS[0]),
        ]
        note = (
            f"above it, only {', '.join(CORRECTED)} answer, and only where {iso5167.NAME} applies: "
            "a pipe of at least 50 mm and a plate of at most 0.02 D"
        )
        unless = iso5167.geometry_limits(flow) if solved <= CORRECTED.keys() else ()
        return [
            *limits,
            *(gas.limits(x, flow) if solved & CORRECTED.keys() else []),
            Limit("reynolds", flow.reynolds, high=REYNOLDS[1], note=note, unless=unless),
        ]

    def grid(self, x: Columns) -> Grid:
        flow = Flow.of(x)
        mesh, size = build_mesh(flow.beta, flow.thickness), flow.diameter[:, None]
        return Grid({"x": mesh.x_faces * size, "y": mesh.r_faces * size}, axisymmetric=True)

    def checks(self, x: Columns, model: Model) -> list[Check]:
        return conformity.design_checks(x, model)

    def comparisons(self, x: Columns) -> dict[str, Columns]:
        flow = Flow.of(x)
        cd = np.where(iso5167.applies(flow), iso5167.discharge_coefficient(flow), np.nan)
        dp = ideal_dp(x) / np.square(cd)
        dp = dp * gas.rise(x, dp)
        loss = dp * iso5167.loss_ratio(flow.beta, cd)
        return {iso5167.NAME: {"cd": cd, "dp": dp, "pressure_loss": loss}}

    def solver_uncertainty(self, x: Columns, values: Columns) -> Columns:
        shares = trust.relative_uncertainties(x) | dict.fromkeys(self.exact, np.zeros(1))
        return {name: shares[name] * np.abs(y) for name, y in values.items() if name in shares}

    def envelope(self) -> dict[str, Any]:
        return {
            "plate_thickness / pipe_diameter": list(THICKNESS),
            "reynolds": list(REYNOLDS),
            "dp / gas_pressure": [0, 1 - iso5167.MIN_PRESSURE_RATIO],
            "note": f"{', '.join(CORRECTED)} also answer at any higher Reynolds number where "
            f"{iso5167.NAME} applies",
        }

    def datum(self, name: str, x: Columns) -> Array | float:
        return x["outlet_pressure"] if name == "pressure_field" else 0.0

    def error_scale(self, name: str, x: Columns) -> Array | None:
        if name == "velocity_field":
            return x["velocity"] / np.square(x["beta"])
        return ideal_dp(x) if name in ("min_pressure", "pressure_field") else None

    def _field_scale(self, name: str, x: Columns) -> tuple[Array, Array]:
        """The gain and the datum of a field, shaped to broadcast against it."""
        shape = (-1, *[1] * len(OUTPUTS[name].shape))
        gain, datum = self.error_scale(name, x), self.datum(name, x) + np.zeros(1)
        assert gain is not None
        return gain.reshape(shape), datum.reshape(shape)
