"""Run studies, and write result.json, report.html and the samples."""

import sys
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path

from sensorforge.errors import InputError, SensorforgeError
from sensorforge.files import write_text


def arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("studies", nargs="+", type=Path, metavar="STUDY", help="a TOML study file")
    add("--out", required=True, type=Path, metavar="DIR", help="the results' folder")


def main(studies: list[Path], out: Path) -> int:
    from sensorforge.app import runner
    from sensorforge.app.summary import answer

    if len(studies) == 1:
        print(*answer(runner.run(studies[0], out).data), f"Report: {out / 'report.html'}", sep="\n")
        return 0
    stem, count = Counter(study.stem.lower() for study in studies).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{count} studies are named '{stem}', and would share a folder. Rename them."
        )
    entries = []
    for study in studies:
        try:
            lines, failed = answer(runner.run(study, out / study.stem).data), False
            print(f"{study.stem}: {lines[0]}")
        except (SensorforgeError, OSError) as error:
            lines, failed = [str(error)], True
            print(f"error in {study.stem}: {error}", file=sys.stderr)
        entries.append({"name": study.stem, "lines": lines, "failed": failed})

    from sensorforge.app.report import render_index

    write_text(out / "index.html", render_index(entries))
    print(f"Index: {out / 'index.html'}")
    return any(entry["failed"] for entry in entries)
