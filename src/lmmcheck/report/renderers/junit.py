"""Checks as JUnit XML, which CI systems can display."""

from collections.abc import Collection, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from lmmcheck.output import sanitize_line
from lmmcheck.validation import CheckKey, CheckOutcome

_COUNT_PATHS = {"tests": "*", "failures": "*/failure", "skipped": "*/skipped"}


def render_junit(checks: Sequence[CheckOutcome], known_failures: Collection[CheckKey]) -> str:
    """One suite per backend. `known_failures` are skipped; `imprecise` and `flagged` pass."""
    root = Element("testsuites", name="lmmcheck")
    for backend in dict.fromkeys(check.backend for check in checks):
        backend_checks = [check for check in checks if check.backend == backend]
        suite_name = sanitize_line(backend)
        suite = SubElement(root, "testsuite", name=suite_name)
        for check in backend_checks:
            class_name, name = f"{suite_name}.{check.tier}", sanitize_line(check.property)
            test = SubElement(suite, "testcase", classname=class_name, name=name)
            _add_status(test, check, known_failures)
        if not any(check.examples for check in backend_checks):
            test = SubElement(suite, "testcase", classname=suite_name, name="something_was_checked")
            SubElement(test, "failure", message="Nothing could be checked.")
        for attribute, path in _COUNT_PATHS.items():
            suite.set(attribute, str(len(suite.findall(path))))
    indent(root)
    return tostring(root, encoding="unicode") + "\n"


def _add_status(test: Element, check: CheckOutcome, known_failures: Collection[CheckKey]) -> None:
    message = sanitize_line(f"{check.status}: {check.diagnosis}")
    if check.status == "fail" and (check.property, check.tier) in known_failures:
        SubElement(test, "skipped", message=f"known {message}")
    elif check.status == "fail":
        failure = SubElement(test, "failure", message=message)
        failure.text = sanitize_line(check.counterexample or "")
    elif check.status == "skip":
        SubElement(test, "skipped", message=message)
    elif check.status != "pass":
        SubElement(test, "system-out").text = message
