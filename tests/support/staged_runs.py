"""Real `relucert` processes with a back end that stalls, dies or lies on cue."""

import json
import os
import shutil
import subprocess
import sys
import time

from support.surface import PINNED

BACKEND = '''
import os, time
from pathlib import Path
from staged_terms import Terms

class Staged(Terms):
    """Z3, except on the ball around 20, where it follows the cue files beside this one."""

    def find(self, part, case, seconds):
        here = Path(__file__).parent
        centre = (part.lower[0] + part.upper[0]) / 2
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
        return super().find(part, case, seconds)
'''
SAMPLES = 40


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
    def __init__(self, folder):
        self.folder, self.out, self.data = folder, folder / "out", folder / "line.csv"
        self.data.write_text("".join(f"{x},{x % 2}\n" for x in range(SAMPLES)))
        (folder / "staged.py").write_text(BACKEND)
        shutil.copy(PINNED / "example-plugin" / "relucert_terms.py", folder / "staged_terms.py")
        (info := folder / "staged-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: staged\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[relucert.backends]\nstaged = staged:Staged\n")
        self.env = os.environ | {"PYTHONPATH": str(folder)}

    def cue(self, name):
        (self.folder / name).touch()

    def clear(self, name):
        (self.folder / name).unlink()

    def start(self, *words, out=None, **options):
        command = [
            sys.executable,
            "-P",
            "-m",
            "relucert",
            "certify",
            self.data,
            "--json",
            "--jobs",
            "1",
        ]
        command += ["--backend", "staged", "--out", out or self.out, *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=self.env, text=True, **pipes, **options)

    def run(self, *words, **options):
        """The exit status, the report without timings, and standard error."""
        return self.finish(self.start(*words, **options))

    def finish(self, process):
        output, errors = process.communicate(timeout=120)
        return process.returncode, output and without_timings(json.loads(output)), errors

    def stalled_worker(self):
        return int(wait_until(lambda: list(self.folder.glob("reached-*")))[0].name.split("-")[1])

    def results_kept(self):
        return (self.out / "results.jsonl").read_bytes().count(b"\n")

    def balls_asked(self):
        """Since the last call."""
        asked = set(map(int, (self.folder / "asked").read_text().split()))
        self.clear("asked")
        return asked
