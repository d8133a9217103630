"""A result and a model's errors in plain sentences and rows, for the terminal and the report."""

from typing import Any

from sensorforge.app.formatting import percent, quantity, spread_texts


def answer(data: dict[str, Any]) -> list[str]:
    """The answer to a study, most important first, from the contents of `result.json`."""
    return findings(data) + [text for text, _ in verdicts(data)]


def findings(data: dict[str, Any]) -> list[str]:
    """What the analyses found: the answer without its verdicts on conformity."""
    units = data["units"]

    def listed(values: dict[str, Any], names: Any) -> str:
        return ", ".join(f"{n} = {quantity(values[n], units.get(n))}" for n in names if n in values)

    lines = []
    if search := data.get("optimize"):
        best, given = search["recommended"], data["study"]["inputs"]
        follows = [n for n, entry in given.items() if isinstance(entry, dict) and "expr" in entry]
        also = f" ({listed(best['inputs'], follows)})" if follows else ""
        lines.append(f"Recommended: {listed(best['variables'], best['variables'])}{also}.")
        lines.append(f"It has {best['rule']}: {listed(best['outputs'], search['objectives'])}.")
        binding = " and ".join(best["binding"])
        lines.append(f"It is bound by {binding}." if binding else "No constraint binds it.")
        ends = dict.fromkeys(name for design in search["designs"] for name in design["binding"])
        if ends and not binding:
            lines[-1] += f" The trade-off is limited by {' and '.join(ends)}."
        if failed := search["search"]["failed"]:
            lines.append(
                f"The model gave no value for {failed:,} designs; they counted as infeasible."
            )
    elif "monte_carlo" not in data:
        outputs = data["nominal"]["outputs"]
        lines.append(f"At the given inputs: {listed(outputs, outputs)}.")
        if missing := data["nominal"]["unavailable"]:
            lines.append(f"No value for {', '.join(missing)}: {next(iter(missing.values()))}.")
    for name, spread in data.get("monte_carlo", {}).items():
        text = spread_texts(spread, units[name])
        relative = f" ({text['relative']})" if text["relative"] and spread["std"] else ""
        lines.append(
            f"{name} is {text['mean']}, with a standard uncertainty of {text['std']}{relative} "
            f"from the inputs; 95 % interval {text['interval']}."
        )
    for name, indices in data.get("sobol", {}).items():
        ranked = sorted(indices["total"].items(), key=lambda item: -item[1])[:3]
        shares = ", ".join(f"{n} {percent(share)}" for n, share in ranked if share >= 0.005)
        lines.append(f"The variance of {name} comes from: {shares}." if shares else f"{name}:")
        lines[-1] = f"{lines[-1]} {indices['note']}".strip()
    if data["defaults"]:
        lines.append(
            f"Left at their defaults: {listed(data['nominal']['inputs'], data['defaults'])}."
        )
    return lines


def verdicts(data: dict[str, Any]) -> list[tuple[str, bool]]:
    """For each topic of the conformity checks, a sentence and whether all of them pass."""
    found = []
    for topic in dict.fromkeys(check["topic"] for check in data["checks"]):
        checks = [check for check in data["checks"] if check["topic"] == topic]
        failed = [check for check in checks if not check["passed"]]
        misses = "; ".join(f"needs {c['requirement']}, but has {c['found']}" for c in failed)
        verdict = f"outside the limits ({misses})" if failed else "within the limits"
        notes = "".join(f" {check['note']}" for check in checks if check["note"])
        found.append((f"{topic}: {verdict}.{notes}", not failed))
    return found


def error_rows(errors: dict[str, Any]) -> list[list[str]]:
    """A header and rows of text from the result of `validate`, baselines included."""

    def row(label: str, runs: int, error: dict[str, float], coverage: str = "") -> list[str]:
        return [label, str(runs), percent(error["mean"]), percent(error["worst"]), coverage]

    rows = [["error against the solver", "runs", "mean", "worst", "95 % interval covers"]]
    for name, error in errors.items():
        runs, coverage = error["runs"], f"{100 * error['coverage']:.1f} %"
        if "r2" in error:
            rows.append(row(f"{name}, relative L2", runs, error["relative_l2"], coverage))
            rows.append([f"{name}, R²", str(runs), *(f"{r:.4f}" for r in error["r2"].values()), ""])
            continue
        rows.append(row(name, runs, error, coverage))
        if "constant" in error:
            rows.append(row(f"  baseline: a constant {name}", runs, error["constant"]))
            for method, part in error.get("within", {}).items():
                rows.append(row(f"{name} where {method} applies", part["runs"], part))
                rows.append(row(f"  baseline: a constant {name}", part["runs"], part["constant"]))
                rows.append(row(f"  {method} itself", part["runs"], part["method"]))
    return rows
