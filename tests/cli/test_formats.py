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


def test_a_later_report_of_cases_keeps_what_is_known_of_the_rows(cplab, night):
    rows, cases = night(), night()
    rows["environment"] |= {"started": "2000-01-01T00:00:00Z", "cache": "cold", "memory_limit": 2**30}
    cases["environment"].pop("cache", None)
    del cases["results"][1:]
    environment = json.loads(render(cplab, "--json", rows, cases))["environment"]
    assert (environment["cache"], environment["memory_limit"]) == ("cold", 2**30)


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
        "system-out": set(),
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


@pytest.fixture
def marked(night):
    """Three rows at CP 1, 2 and 4. The last has a compute time, and the one before it was disturbed."""
    report = night()
    rows = sorted((row for row in report["results"][1:] if row["seq_len"] == 64), key=lambda row: row["cp"])
    for row, timing in zip(rows, ["wall", "wall", "compute"], strict=True):
        row |= {"timing": timing, "seconds": 0.01, "disturbed": row["cp"] == 2, "method": "cudnn"}
        row |= {"efficiency": 0.9, "efficiency_interval": [0.85, 0.95]}
        row |= {"speedup": 3.0, "speedup_interval": [2.5, 3.5]}
        row |= {"share_of_copy": 0.92 if row["cp"] == 2 else 0.1, "share_of_matmul": 0.85}
    return {key: value for key, value in report.items() if key != "summary"} | {"results": rows}


def lines_of_chart(text, caption):
    """The number of points on each line of the first chart with this caption."""
    figure = text.split(f"<figcaption>{caption}")[1].split("</figure>")[0]
    return sorted(len(points.split()) for points in Page(figure).values("points"))


@pytest.mark.parametrize("flag", [None, "--html", "--markdown", "--junit"])
def test_each_format_shows_a_rows_marks_intervals_and_limit(cplab, marked, flag):
    path = cplab.write("a.json", json.dumps(marked))
    assert cplab.report("report", path)["status"] == "pass"
    text = " ".join(cplab("report", path, *([flag, "-"] if flag else [])).stdout.replace("\\", "").split())
    for figure in ["! 10.0 ms", "! 0.90 (0.85-0.95)", "92% copy"]:
        assert text.count(figure) == 1
    assert text.count("3.0x (2.5-3.5)") == text.count("cudnn") == 3
    assert text.count("85% matmul") == 2
    assert text.count("did not have their cores") == 1
    assert flag == "--junit" or "3 rows: 3 ok. 1 was disturbed." in text


def test_csv_has_its_newer_columns_last(cplab, marked):
    lines = list(csv.DictReader(io.StringIO(render(cplab, "--csv", marked))))
    assert [line["disturbed"] for line in lines] == ["false", "true", "false"]
    assert (lines[0]["efficiency_interval.low"], lines[0]["efficiency_interval.high"]) == ("0.85", "0.95")
    is_newer = [bool(re.search("disturbed|_interval|share_of_matmul", name)) for name in lines[0]]
    assert is_newer == sorted(is_newer)


@pytest.mark.parametrize("interval", [[1], [2, 1], "wide", [1, None]])
def test_a_damaged_interval_is_bad_input(cplab, marked, interval):
    marked["results"][0]["efficiency_interval"] = interval
    assert "efficiency_interval" in cplab.refuses("report", cplab.write("a.json", json.dumps(marked)))


def test_a_plot_joins_only_undisturbed_points_of_one_clock(cplab, marked):
    text = render(cplab, "--html", marked)
    assert lines_of_chart(text, "Efficiency") == [1, 1]
    assert (text.count('class="whisker"') >= 3, text.count('class="cross"')) == (True, 3)
    marked["results"][1]["disturbed"] = False
    text = render(cplab, "--html", marked)
    assert lines_of_chart(text, "Efficiency") == lines_of_chart(text, "Throughput") == [1, 2]
    assert lines_of_chart(text, "Peak memory") == [3]


@pytest.mark.parametrize("change", ["timing", "cache", "disturbed"])
def test_a_trend_compares_only_times_that_were_taken_alike(cplab, marked, change):
    nights = []
    for day in range(1, 5):
        row = marked["results"][0] | {"seconds": 0.01 if day > 2 else 0.05}
        environment = marked["environment"] | {"started": f"2030-01-0{day}T00:00:00Z", "cache": "cold"}
        if day <= 2:
            earlier = {"timing": "compute", "cache": "warm", "disturbed": True}[change]
            (environment if change == "cache" else row)[change] = earlier
        nights.append(marked | {"environment": environment, "results": [row]})
    text = render(cplab, "--html", *nights)
    assert lines_of_chart(text, "Time") == ([2] if change == "disturbed" else [2, 2])
    assert "0 changed between" in text
    points = cplab.validated(render(cplab, "--json", *nights))["results"][-1]["points"]
    assert points[0][change] == earlier != points[-1][change]


def test_the_page_groups_cases_by_symptom_with_failures_first(cplab, night):
    case = night()["results"][0]
    outcomes = {"c-nan": "nan", "c-crash": "error", "c-hang": "hang", "c-crash2": "error", "c-bad": "nan"}
    cases = [
        case | {"id": name, "expect": case["expect"] | {"outcome": one}} for name, one in outcomes.items()
    ]
    cases[-1]["verdict"] = "not_reproduced"
    text = render(cplab, "--html", night() | {"results": cases})
    order = " ".join(re.findall(r"(?:<h3>|<b>(?=c-))([\w-]+)", text))
    assert order == "Failed c-bad Crashes c-crash c-crash2 Hangs c-hang NaN c-nan"
    assert re.search(r'class="flagged bad">\s*<h3>Failed', text)


def test_a_failed_row_comes_first_on_the_page(cplab, night):
    report = night()
    report["results"][-1] |= {"status": "failed", "reason": "wrong output", "dtype": "float16"}
    text = render(cplab, "--html", report)
    assert Page(text).values("id")[0] == "benchmarks"
    assert re.search(r'class="tiles">\s*<li class="bad"', text)
    assert re.search(r'<tr class="bad">.*wrong output', text.split("<figure")[0])


def test_a_link_is_echoed_in_decimal_units(cplab, marked):
    marked["results"][0] |= {"timing": "modelled", "solo_rank": 0}
    marked["environment"]["modelled_link"] = {"bytes_per_second": 50e9, "latency_seconds": 5e-6}
    assert "a link of 50.0 GB/s" in render(cplab, "--markdown", marked)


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


def test_the_terminal_says_that_a_saved_run_did_not_finish(cplab, night):
    report = night() | {"status": "error", "error": "got SIGTERM."}
    done = cplab("report", cplab.write("in.json", json.dumps(report)))
    assert "the saved run did not finish: got SIGTERM." in done.stderr
