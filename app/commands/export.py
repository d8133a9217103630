"""Write a bundled surrogate's networks as ONNX files, checked against evaluate."""

from argparse import ArgumentParser
from pathlib import Path

from sensorforge.app.terminal import MODEL_HELP, print_rows


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")


def main(model: str, out: Path) -> int:
    from sensorforge.app import catalog
    from sensorforge.app.exporting import export

    rows = [[name, f"{size:.1e}"] for name, size in export(catalog.load(model, "cpu"), out).items()]
    print_rows([["output", "largest difference from evaluate, over its size"], *rows])
    print(f"Wrote scalars.onnx, fields.onnx and export.json to {out}.")
    return 0
