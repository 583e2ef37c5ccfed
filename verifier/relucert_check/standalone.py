"""Adds the checker and its specification to a run folder. No verdict rests on this file."""

import shutil
import tempfile
from pathlib import Path

PACKAGE = Path(__file__).parent
DOCUMENTS = ("certificate", "certificate-version-1", "checking", "float32", "formats")
TITLE = "# Checking this certificate\n"
README = f"""{TITLE}
This folder holds a ReLU network, a claim about it, a proof, and a program that checks the proof.

```sh
python checker .
```

It needs Python 3.11 or later and NumPy. It prints what is established and what it did not check,
and exits with 0. If anything is wrong, it names the place and exits with 1. A valid certificate may
be a refutation, so read the first line.

Large certificates need `gmpy2` and `numba` to be quick, and those of version 1 need `gmpy2`. Both
are used if they are installed. `--plain` turns the compiled fast path off.

| Path | Content |
|---|---|
| `network.*` | The network |
| `data.npz` or `property.json` | The samples or the property, if the claim has one |
| `proof.jsonl` | The claim, in its first line, and the proof |
| `checker/relucert_check/` | The checker's source |
| [`checker/docs/certificate.md`](checker/docs/certificate.md) | The rules, and why each is sound |
| [`checker/docs/checking.md`](checker/docs/checking.md) | What is trusted, and a guide to it |

The checker came with the folder, so it is only as good as your reading of it. To use one from
another source, install relucert and run `relucert check` on this folder.
"""
MAIN = '"""`python checker DIR`."""\n\nimport relucert_check.__main__  # noqa: F401\n'


def _documents() -> Path:
    """In a wheel they are inside the package. A copy has them beside it, and a checkout above."""
    places = (PACKAGE / "docs", PACKAGE.parent / "docs", PACKAGE.parent.parent / "docs")
    for place in places:
        if (place / "certificate.md").is_file():
            return place
    raise FileNotFoundError("this installation lacks the specification, docs/certificate.md")


def add_checker(folder: Path) -> None:
    """Replaces an earlier copy, and nothing else."""
    readme, checker = folder / "README.md", folder / "checker"
    is_ours = {
        readme: readme.is_file() and readme.read_bytes().startswith(TITLE.encode()),
        checker: (checker / PACKAGE.name).is_dir(),
    }
    for path, ours in is_ours.items():
        if path.is_symlink() or (path.exists() and not ours):
            raise FileExistsError(f"{path} is in the way; move it, and try again")
    with tempfile.TemporaryDirectory(prefix=".checker-", dir=folder) as scratch:
        draft = Path(scratch, "new")
        (draft / "docs").mkdir(parents=True)
        for name in DOCUMENTS:
            shutil.copyfile(_documents() / f"{name}.md", draft / "docs" / f"{name}.md")
        for source in PACKAGE.rglob("*.py"):
            copy = draft / source.relative_to(PACKAGE.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
        (draft / "__main__.py").write_text(MAIN, encoding="utf-8")
        if checker.exists():
            checker.rename(Path(scratch, "old"))
        draft.rename(checker)
    readme.write_text(README, encoding="utf-8")
