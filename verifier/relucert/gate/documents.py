"""The gate's result for other programs: JUnit XML, and a JSON object."""

from dataclasses import asdict
from xml.etree import ElementTree

from relucert.formats.documents import Document, new_document
from relucert.gate.baseline import Record
from relucert.gate.comparison import Comparison
from relucert.gate.run import GateResult
from relucert.gate.tables import details
from relucert.reports.text import printable


def gate_junit(result: GateResult) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=printable(result.suite.stem))
    suite.extend([_test_case(result, case) for case in result.cases])
    for element in (root, suite):
        element.attrib.update(
            tests=str(len(result.cases)),
            failures=str(len(suite.findall("*/failure"))),
            errors="0",
            skipped=str(len(suite.findall("*/skipped"))),
            time=f"{result.seconds:.3f}",
        )
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _test_case(result: GateResult, case: Comparison) -> ElementTree.Element:
    trial = case.trial
    element = ElementTree.Element(
        "testcase",
        classname="relucert.gate",
        name=printable(case.name),
        time=f"{trial.seconds if trial else 0:.3f}",
    )
    if failures := result.failures(case):
        message = printable("; ".join(failures))
        failure = ElementTree.SubElement(element, "failure", type=case.status, message=message)
        failure.text = "\n".join(details(result, case))
    elif case.after is None:
        reason = trial.reason if trial else "removed from the baseline"
        ElementTree.SubElement(element, "skipped", message=printable(reason))
    return element


def gate_document(result: GateResult) -> Document:
    cases = [_case_document(result, case) for case in result.cases]
    return new_document("relucert-gate", passed=result.passed, updated=result.updated, cases=cases)


def _case_document(result: GateResult, case: Comparison) -> Document:
    example = result.counterexamples.get(case.name)
    return {
        "name": case.name,
        "status": case.status,
        "failures": list(result.failures(case)),
        "improvements": list(case.improvements),
        "before": _figures(case.before),
        "after": _figures(case.after),
        "counterexample": example
        and {
            "file": example.file and str(example.file),
            "radius": str(example.trial.case.radius),
            "lines": list(example.lines),
        },
    }


def _figures(record: Record | None) -> Document | None:
    return None if record is None else {"margin": str(record.margin), **asdict(record.size)}
