"""The gate's result as text for a terminal, and as Markdown."""

import re
from collections import Counter
from collections.abc import Sequence

from relucert.gate.baseline import SIZE_KEYS, Record, baseline_path
from relucert.gate.comparison import Comparison
from relucert.gate.run import GateResult
from relucert.reports.text import counted, duration, printable, short

_HEADER = ("case", "result", "balls", "margin", *SIZE_KEYS)


def gate_text(result: GateResult) -> str:
    table = [_HEADER, *([printable(cell) for cell in _cells(case)] for case in result.cases)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    lines += [""] * bool(_explained(result))
    for case in _explained(result):
        title = f"{'FAILED' if result.failures(case) else 'accepted'} {printable(case.name)}"
        if case.name in result.counterexamples:
            lines += [""] * bool(lines[-1])
            lines += [title, *(f"  {line}" for line in details(result, case))]
        else:
            lines.append(f"{title}: {'; '.join(details(result, case))}")
    return "\n".join(
        [*lines, "", f"{_verdict(result)} ({duration(result.seconds)})", *_hints(result)]
    )


def gate_markdown(result: GateResult) -> str:
    """It holds no timings, so an update and every run of the same code give the same file."""
    result = result.as_recorded()
    lines = [f"# Gate: {_escaped(result.suite.name)}", "", f"{_verdict(result)}.", ""]
    for hint in _hints(result):
        lines += [_escaped(hint), ""]
    for case in _explained(result):
        lines += [f"## {_escaped(case.name)}", ""]
        # An indented block shows any text as it is.
        lines += [*(f"    {line}" for line in details(result, case)), ""]
    lines += [
        "## Cases",
        "",
        "`margin` is the least proved margin. A change from the baseline reads `before → after`.",
        "",
        _table_row(_HEADER),
        "|---|---|" + "--:|" * (len(_HEADER) - 2),
        *(_table_row([_escaped(cell) for cell in _cells(case)]) for case in result.cases),
    ]
    return "\n".join(lines) + "\n"


def details(result: GateResult, case: Comparison) -> list[str]:
    """What is wrong with the case, then its counterexample."""
    example = result.counterexamples.get(case.name)
    lines = case.faults + case.regressions + (example.lines if example else ())
    return [printable(line) for line in lines]


def _explained(result: GateResult) -> list[Comparison]:
    """Those with a counterexample come last, where a terminal leaves them in view."""
    cases = [case for case in result.cases if case.faults or case.regressions]
    return sorted(cases, key=lambda case: case.name in result.counterexamples)


def _cells(case: Comparison) -> list[str]:
    before, after = _figures(case.before), _figures(case.after)
    changes = [
        new if old == new or case.before is None else f"{old} → {new}"
        for old, new in zip(before, after, strict=True)
    ]
    balls = f"{len(case.trial.case.data):,}" if case.trial else "-"
    return [case.name, case.status, balls, *changes]


def _figures(record: Record | None) -> list[str]:
    if record is None:
        return ["-"] * (1 + len(SIZE_KEYS))
    return [short(record.margin), *(short(getattr(record.size, key)) for key in SIZE_KEYS)]


def _verdict(result: GateResult) -> str:
    counts = Counter(case.status for case in result.cases).most_common()
    tally = ", ".join(f"{count:,} {status}" for status, count in counts)
    return (
        f"{'Passed' if result.passed else 'FAILED'}: {counted(len(result.cases), 'case')}, {tally}"
    )


def _hints(result: GateResult) -> list[str]:
    trials = [case.trial for case in result.cases if case.trial]
    unchecked = {t.case.title for t in trials if t.run and t.run.promised_lipschitz is not None}
    unchecked -= {t.case.title for t in trials if t.slope}
    notes = [
        f"No case checks the Lipschitz constant that {printable(title)} promises. "
        "Add a small case with lipschitz = true."
        for title in sorted(unchecked)
    ]
    return notes * result.passed + _baseline_hints(result)


def _baseline_hints(result: GateResult) -> list[str]:
    name = printable(baseline_path(result.suite).name)
    if result.updated:
        return [f"Wrote the baseline {name}."]
    if any(case.faults for case in result.cases):
        return [f"The baseline {name} is unchanged, as some cases fail."] * result.update_wanted
    if not result.had_baseline:
        return [f"There is no baseline {name}, so nothing was compared. Write it with --update."]
    if not result.passed:
        return ["If these changes are intended, accept them with --update."]
    if any(case.improvements for case in result.cases):
        return ["Some results are new or improved on the baseline. Record them with --update."]
    return []


def _table_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~#$!@]|:(?=//)|(?<=www)\.)", r"\\\1", printable(text))
