"""Evidence as JUnit XML: one test case for each criterion and each guard. No I/O."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ....kernel.redaction import redact_text
from ....kernel.text import one_line, printable
from ....kernel.tree.report import VerdictReport
from .evidence import Evidence

_NOT_IN_XML: dict[int, str] = dict.fromkeys((0xFFFE, 0xFFFF), "\N{REPLACEMENT CHARACTER}")


def as_junit(evidence: Evidence) -> str:
    root = Element("testsuites", name=evidence.id)
    suite = SubElement(root, "testsuite", name=_text(one_line(evidence.goal, 200)))
    suite.extend([_case(each, "criteria") for each in evidence.criteria])
    suite.extend([_case(each, "guards") for each in evidence.guards])
    counted = {"tests": "testcase", "failures": "testcase/failure", "errors": "testcase/error"}
    for name, path in counted.items():
        for element in (root, suite):
            element.set(name, str(len(suite.findall(path))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(result: VerdictReport, group: str) -> Element:
    name = _text(f"{result.id}: {one_line(result.description, 200)}")
    case = Element("testcase", classname=group, name=name)
    details = _text(f"{result.evidence}\n{result.output}".strip())
    if result.is_met:
        SubElement(case, "system-out").text = details
    else:
        # What is undecided is an error, since CI services count a skipped test as no problem.
        tag = "failure" if result.status == "failed" else "error"
        message = _text(one_line(result.evidence, 500)) or result.status
        SubElement(case, tag, type=result.status, message=message).text = details
    return case


def _text(text: str) -> str:
    return printable(redact_text(text)).translate(_NOT_IN_XML)
