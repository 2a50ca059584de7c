"""Writes results as JUnit XML, which CI systems display."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rockwheel.core.secrets import mask
from rockwheel.release.suite.results import Outcome, Result
from rockwheel.system.files import write_if_changed

_ELEMENTS: dict[Outcome, str] = {
    "failed": "failure",
    "crashed": "error",
    "timed_out": "error",
    "not_run": "error",
    "skipped": "skipped",
    "known_failures": "skipped",
}
_COUNTED_AS = {"failure": "failures", "error": "errors", "skipped": "skipped"}
_NOT_ALLOWED_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(path: Path, results_by_title: Mapping[str, Sequence[Result]]) -> None:
    """Write one `testsuite` for each title."""
    root = Element("testsuites")
    for title, results in results_by_title.items():
        suite = SubElement(root, "testsuite", name=_as_xml_text(title))
        suite.extend([_test_case(result) for result in results])
        suite.set("time", f"{sum(result.seconds for result in results):.3f}")
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for tag, attribute in _COUNTED_AS.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    write_if_changed(path, tostring(root, encoding="utf-8", xml_declaration=True) + b"\n")


def _test_case(result: Result) -> Element:
    """Return a `testcase` that is named as pytest would name it, such as `test.test_nn.TestNN` and `test_to`."""
    path, bracket, parameters = _as_xml_text(mask(result.test)).partition("[")
    file, *scopes = path.split("::")
    name = (scopes.pop() if scopes else file) + bracket + parameters
    class_name = ".".join([file.removesuffix(".py").replace("/", "."), *scopes])
    case = Element("testcase", classname=class_name, name=name, time=f"{result.seconds:.3f}")
    if tag := _ELEMENTS.get(result.outcome):
        outcome = SubElement(case, tag, message=_as_xml_text(result.headline))
        outcome.text = _as_xml_text(result.details)
    elif result.outcome == "now_passing":
        SubElement(case, "system-out").text = _as_xml_text(f"The test passed, but it is {result.reason}")
    return case


def _as_xml_text(text: str) -> str:
    return _NOT_ALLOWED_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text)
