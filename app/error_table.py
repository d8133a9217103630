"""A surrogate's measured errors as rows of text, for the terminal and the report."""

from typing import Any

from sensorforge.app.formatting import percent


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
