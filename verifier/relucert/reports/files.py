"""Write a run's reports into its folder."""

import json
from pathlib import Path

from relucert.formats.files import writing
from relucert.model.results import Run
from relucert.reports.document import run_document
from relucert.reports.run_page import run_page


def write_reports(run: Run, folder: Path | str) -> None:
    """Write report.json and report.html. Call it last: both hold the other files' hashes."""
    folder = Path(folder)
    document = run_document(run, folder)
    # Both are made before either is written, so a failure leaves the earlier pair as it was.
    machine, page = json.dumps(document, allow_nan=False) + "\n", run_page(run, document)
    replace_text(folder / "report.json", machine)
    replace_text(folder / "report.html", page)


def replace_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path) as stream:
        stream.write(text.encode())
