"""Runs with a back end that stalls, dies or lies on cue."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import relucert
from relucert_encodings.solvers.z3 import Z3
from support.fake_plugins import add_plugin

SAMPLES = 40


class Staged(Z3):
    """Z3, except on the ball around 20, where it follows the cue files in the stage's folder."""

    def satisfy(self, formula, case, seconds):
        here, centre = Path(os.environ["STAGE"]), sum(formula.bounds[0]) / 2
        with (here / "asked").open("a") as log:
            print(centre, file=log)
        if centre == 20:
            (here / f"reached-{os.getpid()}").touch()
            while (here / "stall").exists():
                time.sleep(0.02)
            if (here / "die").exists():
                os._exit(9)
            if (here / "raise").exists():
                raise ValueError("on cue")
            if (here / "lie").exists():
                return None
        return super().satisfy(formula, case, seconds)


def wait_until(condition):
    for _ in range(6000):
        if result := condition():
            return result
        time.sleep(0.02)
    raise AssertionError("the condition never came true")


def without_timings(document):
    if isinstance(document, dict):
        return {
            k: without_timings(v) for k, v in document.items() if k not in ("seconds", "command")
        }
    return list(map(without_timings, document)) if isinstance(document, list) else document


class Stage:
    def __init__(self, folder, monkeypatch):
        self.folder, self.out, self.data = folder, folder / "out", folder / "line.csv"
        self.data.write_text("".join(f"{x},{x % 2}\n" for x in range(SAMPLES)))
        source = "from support.staged_runs import Staged as plugin"
        add_plugin(monkeypatch, folder, "backends", "staged", source)
        monkeypatch.setenv("STAGE", str(folder))
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
        self.words = ["certify", str(self.data), "--backend", "staged", "--presolve", "slice"]
        self.words += ["--jobs", "1", "--out", str(self.out)]

    def cue(self, name):
        (self.folder / name).touch()

    def clear(self, name):
        (self.folder / name).unlink()

    def start(self, **options):
        """The command in a process of its own."""
        command = [sys.executable, "-m", "relucert", *self.words]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)

    def run(self, **options):
        """The same run in this process. Gives its report without the timings."""
        options = {"backend": "staged", "presolve": "slice", "out": self.out, **options}
        relucert.certify(self.data, jobs=1, **options)
        return without_timings(json.loads((options["out"] / "report.json").read_bytes()))

    def stalled_worker(self):
        return int(wait_until(lambda: list(self.folder.glob("reached-*")))[0].name.split("-")[1])

    def results_kept(self):
        return (self.out / "results.jsonl").read_bytes().count(b"\n")

    def balls_asked(self):
        """Since the last call."""
        asked = set(map(int, (self.folder / "asked").read_text().split()))
        self.clear("asked")
        return asked
