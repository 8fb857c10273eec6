"""Run every study that has its data, and tabulate the verdicts.

A study's exit status 2 means that it lacks its data. Each study's printout and certificates go to
its own folder under --out. The exit status is 1 if a study broke, whatever the verdicts are.
"""

import argparse
import io
import json
import runpy
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

STUDIES = {path.parent.name: path for path in sorted(Path(__file__).parent.glob("*/study.py"))}
CENSUS_STUDIES = ("employment_polynomial", "employment_small_groups", "income_tree")


def run(script, arguments):
    """The script's exit status, printout and errors. In this process, to import libraries once."""
    printed, errors, status = io.StringIO(), io.StringIO(), 0
    with (
        patch("sys.argv", [str(script), *arguments]),
        redirect_stdout(printed),
        redirect_stderr(errors),
    ):
        try:
            runpy.run_path(str(script), run_name="__main__")
        except SystemExit as stop:
            status = stop.code or 0
        except Exception:
            traceback.print_exc()
            status = 1
    return status, printed.getvalue(), errors.getvalue()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", metavar="STUDY=FILE", help="a study's data file")
    parser.add_argument("--pums", help="one PUMS file for all three Census studies")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    files = dict.fromkeys(CENSUS_STUDIES, options.pums)
    for pair in options.data:
        name, _, files[name] = pair.partition("=")
        if name not in STUDIES or not files[name]:
            parser.error(f"{pair} is not STUDY=FILE. The studies are {', '.join(STUDIES)}.")

    options.out.mkdir(parents=True, exist_ok=True)
    print("| study | verdict | data |\n| --- | --- | --- |")
    broke = False
    for name, script in STUDIES.items():
        folder, file = options.out / name, files.get(name)
        status, printed, errors = run(script, [*filter(None, [file]), "--out", str(folder)])
        if status == 0:
            (options.out / f"{name}.txt").write_text(printed, encoding="utf-8")
            saved = folder / "certificate.json"
            verdict = json.loads(saved.read_bytes())["verdict"] if saved.exists() else "gives none"
            note = Path(file).name if file else "its default"
        else:
            lacks_data = status == 2 and file is None
            verdict = "not run" if lacks_data else "error"
            note = errors.strip().rpartition("\n")[2].removeprefix("study.py: error: ")
            broke |= not lacks_data
        print(f"| {name} | {verdict} | {note} |", flush=True)
    return int(broke)


if __name__ == "__main__":
    sys.exit(main())
