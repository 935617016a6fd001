"""Usage: formats.py FILE. Reads each format of the file's profile back with a real parser."""

import json
import math
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

NAME, TARGET, MODULE = "</script><b>é", "a&amp;b", '\\N"\n\ufffd'


def explain(form):
    command = ["fuse-run", sys.argv[1], f"--explain={form}", "--profile", "--size", "n=4"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def check_json():
    report = json.loads(explain("json"))
    assert report["version"] == 1
    (graph,) = report["graphs"]
    first, second = graph["steps"]
    assert graph["symbols"] == {"n": 4}
    assert [op["target"] for op in first["ops"]] == ["fuse.erf", "fuse.neg"]
    assert first["reads"] == [{"buffer": "in0", "bytes": 1024, "bytes_formula": "256*n"}]
    assert (first["bytes"], first["runs"]) == (2048, graph["calls"])
    consumer = first["boundary"]["consumer"]
    assert (consumer["name"], consumer["target"], consumer["module"]) == (NAME, TARGET, MODULE)
    buffer = next(buffer for buffer in graph["buffers"] if buffer["name"] == first["boundary"]["buffer"])
    assert (buffer["dtype"], buffer["sizes"], buffer["strides"]) == ("f32", ["n", 64], [64, 1])
    assert buffer["expression"] == ["buf0[i0, i1] = -erf(in0[i0, i1])"]

    costly, cheap, inner, outer = report["lines"]
    assert costly["text"].endswith("<i>costly</i>")
    assert costly["seconds"] > 2 * cheap["seconds"] > 0
    assert math.isclose(costly["seconds"] + cheap["seconds"], first["seconds"], rel_tol=1e-6)
    assert (inner["seconds"], outer["seconds"], outer["total_seconds"]) == (second["seconds"], 0, second["seconds"])
    assert outer["steps"] == [{"graph": 0, "step": 1}]


def check_dot():
    drawn = subprocess.run(["dot", "-Tsvg"], input=explain("dot").encode(), check=True, capture_output=True)
    assert not drawn.stderr
    svg = ElementTree.fromstring(drawn.stdout)
    texts = list(svg.itertext())
    assert any(text.startswith(f'{NAME} ({TARGET}) in \\N" \ufffd') for text in texts)
    assert "g0s0->g0s1" in texts


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def check_html():
    page = Page(explain("html"))
    assert {NAME, TARGET, MODULE} <= set(page.texts)
    names = [tag for tag, _ in page.tags]
    assert (names.count("script"), names.count("i")) == (1, 0)
    assert not any("src" in fields or fields.get("href", "#")[0] != "#" for _, fields in page.tags)
    steps = [fields["id"] for tag, fields in page.tags if tag == "section"]
    assert [fields["data-steps"] for _, fields in page.tags if "data-steps" in fields] == [
        steps[i] for i in (0, 0, 1, 1)
    ]


check_json()
check_dot()
check_html()
