"""A bar for each program's speed-up, as SVG. The scale is logarithmic, so a loss is as long as the like gain."""

import math
from xml.etree import ElementTree

WIDTH, ROW, TOP, LABEL_WIDTH, VALUE_WIDTH = 720, 19, 52, 210, 50
GAIN, LOSS, INK, FAINT, GRID = "#2b6cc4", "#c4382f", "#1c2128", "#5d6673", "#dfe3e8"


def draw(title: str, speedups: dict[str, float]) -> str:
    bottom = TOP + ROW * len(speedups)
    size = {"width": str(WIDTH), "height": str(bottom + 10), "viewBox": f"0 0 {WIDTH} {bottom + 10}"}
    svg = ElementTree.Element("svg", size | {"font-family": "sans-serif", "font-size": "12"})
    svg.set("xmlns", "http://www.w3.org/2000/svg")
    low = min(-1, math.floor(math.log2(min(speedups.values()))))
    high = max(1, math.ceil(math.log2(max(speedups.values()))))

    def add(tag: str, text: str | None = None, **fields: float | str) -> None:
        spelled = {name: value if isinstance(value, str) else f"{value:.1f}" for name, value in fields.items()}
        ElementTree.SubElement(svg, tag, {name.replace("_", "-"): value for name, value in spelled.items()}).text = text

    def place(speedup: float) -> float:
        return LABEL_WIDTH + (math.log2(speedup) - low) / (high - low) * (WIDTH - LABEL_WIDTH - VALUE_WIDTH)

    add("rect", width="100%", height="100%", fill="white")
    add("text", title, x=10, y=20, fill=INK, font_weight="bold")
    for power in range(low, high + 1):
        x = place(2.0**power)
        add("line", x1=x, x2=x, y1=TOP - 4, y2=bottom, stroke=GRID if power else FAINT)
        add("text", f"{2.0**power:g}", x=x, y=TOP - 9, fill=FAINT, text_anchor="middle")
    for row, (name, speedup) in enumerate(sorted(speedups.items(), key=lambda item: -item[1])):
        y = TOP + ROW * row
        start, end = sorted((place(1), place(speedup)))
        add("text", name, x=LABEL_WIDTH - 12, y=y + 13, fill=INK, text_anchor="end")
        add("rect", x=start, y=y + 3, width=end - start, height=ROW - 6, fill=GAIN if speedup >= 1 else LOSS)
        add("text", f"{speedup:.2f}", x=end + 5, y=y + 13, fill=FAINT)
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, encoding="unicode") + "\n"
