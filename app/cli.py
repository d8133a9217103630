"""The `sensorforge` command: its arguments, and errors as one message each."""

import argparse
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from sensorforge.errors import SensorforgeError

_MODEL = "a bundled name or a model file"


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    options = vars(_parser().parse_args(arguments))
    try:
        commands = import_module("sensorforge.app.commands")  # so that --help needs no numpy
        return int(getattr(commands, options.pop("command"))(**options))
    except (SensorforgeError, OSError, MemoryError) as error:
        print(f"error: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("sensorforge", description="Design sensors under uncertainty.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    run = command("run", "run studies, and write result.json, report.html and the samples")
    run.add_argument("studies", nargs="+", type=Path, metavar="STUDY", help="a TOML study file")
    run.add_argument("--out", required=True, type=Path, metavar="DIR", help="the results' folder")

    command("models", "list the bundled models, with their envelopes and errors")

    evaluate = command("evaluate", "add a model's outputs, in SI, to each row of a table")
    evaluate.add_argument("model", metavar="MODEL", help=f"{_MODEL}, or file.py:function")
    evaluate.add_argument("table", type=Path, metavar="TABLE", help="headed like 'velocity [m/s]'")
    evaluate.add_argument("--out", required=True, type=Path, metavar="FILE.csv")
    evaluate.add_argument("--outputs", type=_names, metavar="A,B", help="default: all but fields")
    evaluate.add_argument(
        "--outside",
        choices=("raise", "mask", "extrapolate"),
        default="raise",
        help="for rows outside the envelope: stop (the default), leave them empty, or extrapolate",
    )
    evaluate.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ','")
    evaluate.add_argument(
        "--keep", action="append", default=[], metavar="COLUMN", help="not a misspelt input"
    )

    generate = command("generate", "run a sensor's solver on a Latin hypercube; resumable")
    generate.add_argument("sensor", metavar="SENSOR", help="a bundled name")
    generate.add_argument("--samples", required=True, type=_at_least(1), metavar="N")
    generate.add_argument("--out", required=True, type=Path, metavar="DATA.h5")
    generate.add_argument("--seed", type=_at_least(0), default=0)
    generate.add_argument("--workers", type=_at_least(1), help="default: one per core")
    generate.add_argument("--cache", type=Path, metavar="DIR", help="keep the finished runs here")

    validate = command("validate", "measure a surrogate's errors against solver runs")
    validate.add_argument("model", metavar="MODEL", help=_MODEL)
    validate.add_argument("data", nargs="?", type=Path, metavar="DATA", help="default: its test.h5")
    validate.add_argument("--out", type=Path, metavar="FILE.json", help="also write the figures")
    return parser


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}; got {text}")
        return int(text)

    return whole_number
