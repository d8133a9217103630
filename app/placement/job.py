"""`place`: from a user's snapshots to a layout and the reconstructor that suits them."""

import math
import time
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from sensorforge.app.placement.appraisal import appraise, layout_evidence
from sensorforge.app.placement.options import Placement
from sensorforge.app.placement.result import PlacementResult, describe_layout
from sensorforge.app.placement.rules import Rules, make_rules
from sensorforge.app.placement.search import Search, score
from sensorforge.app.placement.selection import (
    MOST_CHECKED,
    Learner,
    Settings,
    Split,
    Validation,
    judge,
    thinned,
)
from sensorforge.app.placement.snapshots import Snapshots
from sensorforge.arrays import Array
from sensorforge.errors import InputError, unknown_name
from sensorforge.surrogates.reconstruction.base import Reconstructor
from sensorforge.surrogates.reconstruction.calibration import fit_widths
from sensorforge.surrogates.reconstruction.kernel import MAX_STORED
from sensorforge.surrogates.reconstruction.subject import MAX_SENSORS, Subject

METHODS = ("auto", "linear", "kernel", "flrnet")
MARGIN = 0.97  # a method must err this much less than a simpler one to be preferred
SITES, GENERATIONS = 12_000, 40
KERNEL_NUGGET = 1e-4  # noise of 1 % of the field's spread
REPLACED_BELOW = 500  # snapshots; with more, the test ones would not move a sensor
FLRNET_LEAST = 100  # snapshots


@dataclass(frozen=True)
class _Clock:
    """Shares of a time limit, as deadlines."""

    start: float
    limit: float

    def at(self, share: float) -> float:
        return self.start + share * self.limit

    def before(self, share: float) -> bool:
        return time.monotonic() < self.at(share)


def place_sensors(
    snapshots: Snapshots,
    options: Placement,
    method: str = "auto",
    seed: int = 0,
    time_limit: float | None = None,
) -> PlacementResult:
    """Choose on some snapshots, test on the others, then build what is delivered from them all."""
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    if len(options.sensors) > 1:
        raise InputError("Give one count of sensors. The report shows what others would give.")
    clock, count = _Clock(time.monotonic(), time_limit or math.inf), options.sensors[0]
    rules, fields = make_rules(options, snapshots.subject), snapshots.fields
    subject, split = replace(snapshots.subject, noise=rules.noise), Split.of(len(fields))
    notes = [*snapshots.notes, *_precision_notes(subject)]
    if method == "flrnet" and len(fields) < FLRNET_LEAST:
        raise InputError(f"FLRNet needs {FLRNET_LEAST} snapshots or more; got {len(fields)}.")

    validation = Validation(subject, fields, rules, split, count)
    tuned = {"linear": validation.tune(Settings(), clock.at(0.2))}
    if method != "linear":
        # The kernel needs no faint modes, so its sensors go where real, noisy ones would do too.
        nugget = max(tuned["linear"].nugget, KERNEL_NUGGET)
        start = replace(tuned["linear"], method="kernel", nugget=nugget)
        tuned["kernel"] = validation.tune(start, clock.at(0.3))
    errors = {name: validation.error(settings) for name, settings in tuned.items()}
    nonlinear = method == "kernel" or errors.get("kernel", math.inf) < MARGIN * errors["linear"]
    settings = tuned["kernel" if nonlinear else "linear"]
    evidence = [layout_evidence(*trial) for trial in validation.trials(settings)]
    curve = _curve(validation, settings, count) if clock.before(0.4) else []

    def build(rows: Array, deadline: float) -> tuple[Reconstructor, Array]:
        learner = Learner(subject, fields, rows, count)
        guide = learner.build(replace(settings, method="linear"))
        layouts = Search(guide, rules, SITES).finalists(count, seed, GENERATIONS, deadline=deadline)
        return learner.build(settings), _pick(layouts, rules, guide)

    model, layout = build(split.choosing, clock.at(0.45))
    skipped = _why_not_flrnet(method, len(fields), time_limit, clock)
    if not skipped:
        from sensorforge.app.placement.learning import learn_flrnet

        rows = np.setdiff1d(split.choosing, split.held_out[0]), split.held_out[0]
        learner, check = (
            Learner(subject, fields, rows[0], count),
            fields[thinned(rows[1], MOST_CHECKED)],
        )
        linear = learner.build(replace(settings, method="linear", blend=0))
        neural = learn_flrnet(linear, layout, fields, rows, seed, clock.at(0.7))
        ours, theirs = (
            np.sqrt(score(judge(one, check), rules, layout)[1].mean())
            for one in (neural, learner.build(settings))
        )
        errors["flrnet"] = errors[settings.method] * ours / theirs  # it had one fold only
        if method == "flrnet" or ours < MARGIN * theirs:
            model, evidence = neural, [layout_evidence(neural, check, rules, layout)]

    model.widths = fit_widths(np.concatenate(evidence))
    test = fields[thinned(split.test, MOST_CHECKED)]
    figures, example = appraise(model, test, rules, layout)
    refitted = model.method != "flrnet" and clock.before(0.75)
    if refitted:
        evidence.append(layout_evidence(model, test, rules, layout))
        if len(fields) < REPLACED_BELOW:
            model, layout = build(np.arange(len(fields)), clock.at(0.85))
        else:
            model = Learner(subject, fields, np.arange(len(fields)), count).build(settings)
        model.widths = fit_widths(np.concatenate(evidence))
    found: dict[str, Any] = {
        "recommended": describe_layout(layout, rules, subject, snapshots.storage)
        | {"test": figures},
        "method": model.method,
        "methods": errors,
        "forced": method != "auto",
        "not_tried": skipped,
        "settings": asdict(settings),
        "refitted": refitted,
        "curve": curve,
        "target_error": rules.target_error,
        "snapshots": len(fields),
        "notes": notes,
    }
    model.facts["errors"] = {subject.name: figures}
    record = {"seed": seed, "options": options.model_dump(exclude_none=True)}
    return PlacementResult(subject.name, found, record, model, snapshots.storage, rules, example)


def _precision_notes(subject: Subject) -> list[str]:
    """Fields are rebuilt in float32."""
    size, swing = np.abs(subject.ranges).max(axis=1), np.ptp(subject.ranges, axis=1)
    if size.max() > 1e15:
        raise InputError(
            f"'{subject.name}' reaches {size.max():.3g}; the limit is 1e15. Rescale it."
        )
    if ((swing > 0) & (swing < 1e-4 * size)).any():
        return [
            "The field varies little beside its level, and results keep only seven digits. "
            "Subtract a reference value from the snapshots and the readings."
        ]
    return []


def _pick(layouts: list[Array], rules: Rules, linear: Reconstructor) -> Array:
    """The first layout; or, where costs differ, the one with the least error times cost."""
    prices = rules.sites.price(np.array(layouts))
    if not np.ptp(prices):
        return layouts[0]
    x = rules.sites.inputs(np.array(layouts), rules.noise)
    return layouts[np.argmin(linear.evaluate(x, [rules.objective])[rules.objective] * prices)]


def _curve(validation: Validation, settings: Settings, count: int) -> list[dict[str, float]]:
    """The validation error with fewer sensors and with more."""
    least, room = (
        max(len(validation.rules.sites.installed), 1),
        validation.rules.sites.allowed.sum(),
    )
    sizes = count * np.array([0.125, 0.25, 0.5, 0.75, 1, 1.5, 2])
    counts = (
        np.unique(sizes.round().clip(least, max(min(room, MAX_SENSORS), count)))
        .astype(int)
        .tolist()
    )
    mean, rms = validation.curve(settings, counts)
    return [
        {"count": size, "mean_error": a, "rms_error": b}
        for size, a, b in zip(counts, mean, rms, strict=True)
    ]


def _why_not_flrnet(method: str, snapshots: int, limit: float | None, clock: _Clock) -> str:
    if method != "auto":
        return "" if method == "flrnet" else f"the method '{method}' was asked for"
    if snapshots < FLRNET_LEAST:
        return f"a network needs {FLRNET_LEAST} snapshots or more"
    if limit is None:
        few = snapshots <= MAX_STORED
        return f"up to {MAX_STORED:,} snapshots it trains only if given a time limit" if few else ""
    return "" if clock.at(0.7) - time.monotonic() > 10 else "the time limit leaves it too little"
