"""Each format is read back by a parser that is not ours."""

import csv
import html
import io
import json
import re
import shlex
from html.parser import HTMLParser
from itertools import pairwise
from xml.etree import ElementTree

import pytest

HOSTILE = "=cmd|' /C calc'!A0 </pre></title><script>alert(1)</script> ]]> & \"q\" [a](b) `c` \x1b[31m\n# h"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [value for key, value in self.attributes if key == name]


def render(cplab, flag, *reports):
    paths = [cplab.write(f"{i}.json", json.dumps(report)) for i, report in enumerate(reports)]
    return cplab("report", *paths, flag, "-").stdout


@pytest.fixture
def hostile(night):
    """A failed run with that text wherever a user's can go."""
    report = night() | {"status": "error", "error": HOSTILE}
    case, row = report["results"][:2]
    case |= {"id": HOSTILE, "title": HOSTILE, "source": "javascript:alert(1)", "verdict": "fix_failed"}
    case["cause"]["text"] = case["remedy"]["text"] = case["fixed"]["message"] = HOSTILE
    row |= {"status": "failed", "reason": HOSTILE, "doc_source": HOSTILE}
    report["results"][-1]["doc_source"] = HOSTILE
    report["environment"]["arguments"] = [HOSTILE]
    report["environment"]["hardware"]["cpu"] = HOSTILE
    return report


def test_the_page_has_verdicts_first_and_needs_no_network(cplab, night):
    case = night()["results"][0]
    text = render(cplab, "--html", night())
    page = Page(text)
    assert [name for name in page.values("id") if name in ("cases", "benchmarks", "tokens")] == [
        "cases",
        "benchmarks",
        "tokens",
    ]
    for fact in [case["cause"]["text"], case["remedy"]["text"], f"cplab repro {case['id']}"]:
        assert fact in page.text
    for plot in ["Throughput", "Peak memory", "Efficiency", "Error"]:
        assert plot in page.text
    assert [link for link in page.values("href") if not link.startswith("#")] == [case["source"]]
    assert not {"script", "link", "img", "iframe"} & set(page.tags)
    assert not re.search(r"url\([^#]|@import|\b(nan|inf)\b", text)


def test_the_rerun_command_gives_the_same_scenario(cplab):
    changes = ("--set", "cp=3", "--set", "lengths=[1003]", "--seed", 5)
    (first,) = cplab.results("repro", "evo2-odd-length", *changes, "--html", "a.html")
    command = re.search(r"<code>([^<]*)", (cplab.folder / "a.html").read_text())[1]
    (again,) = cplab.results(*shlex.split(html.unescape(command))[1:])
    assert again["scenario"] == first["scenario"]


def test_several_nights_give_trends_and_the_latest_verdicts(cplab, night):
    nights = [night() for _ in range(3)]
    for day, report in enumerate(nights):
        report["environment"]["started"] = f"2030-01-0{day + 1}T00:00:00Z"
        report["results"][-1]["peak_bytes"] = 1000 * (day + 1)
    nights[0]["status"], nights[0]["results"][0]["verdict"] = "fail", "fix_failed"
    whole = cplab.validated(render(cplab, "--json", *reversed(nights)))
    trends = [result for result in whole["results"] if result["type"] == "trend"]
    assert whole["status"] == "pass"
    assert whole["results"][: -len(trends)] == nights[-1]["results"]
    assert [point["peak_bytes"] for point in trends[-1]["points"]] == [1000, 2000, 3000]
    assert "fix_failed, then reproduced" in Page(render(cplab, "--html", *nights)).text


def test_a_result_that_no_later_report_has_stays_unless_it_is_history(cplab, night):
    earlier, later = night(), night()
    earlier["environment"]["started"] = "2000-01-01T00:00:00Z"
    earlier["results"][-1] |= {"status": "failed", "reason": "wrong"}
    later["results"].pop()
    assert json.loads(render(cplab, "--json", earlier, later))["status"] == "fail"
    assert cplab.report("report", "1.json", "--history", "0.json", "1.json")["status"] == "pass"


def test_one_report_comes_back_whole(cplab, night):
    report = night() | {"from_a_later_version": [1]}
    assert json.loads(render(cplab, "--json", report)).items() >= report.items()


def test_junit_counts_what_fails_the_run(cplab, night, hostile):
    def totals(report):
        root = ElementTree.fromstring(render(cplab, "--junit", report))
        found = [len(root.findall(f".//{tag}")) for tag in ("testcase", "failure", "error")]
        assert found == [int(root.get(key)) for key in ("tests", "failures", "errors")]
        return found

    assert totals(night()) == [7, 0, 0]
    assert totals(hostile) == [8, 2, 1]


def test_junit_has_only_the_attributes_that_its_schema_allows(cplab, hostile):
    """The schema is junit-10.xsd, with which Jenkins's xUnit plugin validates."""
    totals = {"name", "tests", "failures", "errors", "time"}
    allowed = {
        "testsuites": totals,
        "testsuite": totals | {"skipped", "timestamp"},
        "testcase": {"name", "classname", "time"},
    }
    for element in ElementTree.fromstring(render(cplab, "--junit", hostile)).iter():
        assert set(element.attrib) == allowed.get(element.tag, {"message"})


def test_csv_has_a_line_for_each_result(cplab, night):
    lines = list(csv.DictReader(io.StringIO(render(cplab, "--csv", night()))))
    assert lines[0]["verdict"] == "reproduced"
    assert [(line["name"], float(line["seconds"])) for line in lines[1:]] == [
        (row["name"], row["seconds"]) for row in night()["results"][1:]
    ]


def test_text_stays_text_in_html_and_xml(cplab, night, hostile):
    page = Page(render(cplab, "--html", hostile))
    assert "<script>alert(1)</script>" in page.text
    assert "script" not in page.tags
    assert all(link.startswith("#") for link in page.values("href"))
    root = ElementTree.fromstring(render(cplab, "--junit", hostile))
    assert root.find(".//error").get("message").startswith(HOSTILE.partition("\x1b")[0])


def test_text_stays_text_in_markdown(cplab, hostile):
    outside_code = re.sub(r"(?ms)^```sh\n[^\n]*\n```$", "", render(cplab, "--markdown", hostile))
    assert "alert" in outside_code
    assert not re.search(r"<|\x1b|^# h|(?<!\\)(\[a\]|`)|\]\(javascript", outside_code, re.MULTILINE)
    for table in re.findall(r"(?m)(?:^\|.*\n)+", outside_code):
        assert len({len(re.findall(r"(?<!\\)\|", line)) for line in table.splitlines()}) == 1


def test_no_cell_is_a_formula(cplab, night):
    starts = ["=", "+", "-", "@", "\t=", "\r=", "\n=", " =", "a;=", 'a;"=', 'a",=']
    case = night()["results"][0]
    text = render(
        cplab, "--csv", night() | {"results": [case | {"title": one + "SUM(A1)"} for one in starts]}
    )
    assert [line["title"][-7:] for line in csv.DictReader(io.StringIO(text))] == ["SUM(A1)"] * len(starts)
    for delimiter in ",;":
        cells = [cell for line in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in line]
        assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@"))]


def test_a_terminal_gets_no_control_codes(cplab, hostile):
    assert "\x1b" not in cplab("report", cplab.write("a.json", json.dumps(hostile))).stdout


def test_a_trace_has_compute_and_exchanges_for_each_rank(cplab):
    sweep = ("--op", "attention", "--cp", 3, "--seq-len", 96, "--rounds", 1)
    (row,) = cplab.results("bench", *sweep, "--trace", "trace.json")
    events = json.loads((cplab.folder / "trace.json").read_text())["traceEvents"]
    threads = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    spans = [event for event in events if event["ph"] == "X"]
    for rank in range(3):
        own = [span for span in spans if threads[span["tid"]].startswith(f"rank {rank}")]
        assert {span["cat"] for span in own} == {"compute", "wait", "exchange"}
        assert sum(span["args"].get("bytes", 0) for span in own) == row["sent_bytes"]
    for thread in threads:
        for earlier, later in pairwise(span for span in spans if span["tid"] == thread):
            assert earlier["ts"] + earlier["dur"] <= later["ts"] + 1e-6
