"""Results as an SVG bar chart, in mid tones that show on light and dark pages alike."""

import math
from html import escape

from benchmark.engines import PEERS
from benchmark.scenarios import Row
from benchmark.table import geometric_mean

INK, COLOURS = "#7a828c", ["#2f81f7", "#d9822b"]
WIDTH, LEFT, RIGHT, TOP, BOTTOM = 760, 170, 50, 64, 48
BAR, GAP = 12, 10


def label(x: float, y: float, words: str, anchor: str = "start", size: int = 13) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{BAR - 1}" fill="{colour}"/>'


def heading() -> list[str]:
    shapes = [label(LEFT, 22, "How many times as fast sprat runs, at float32", size=16)]
    for index, (peer, colour) in enumerate(zip(PEERS, COLOURS, strict=True)):
        x = LEFT + 190 * index
        shapes += [bar(x, 35, BAR, colour), label(x + BAR + 6, 45, f"against {peer.name}")]
    return shapes


def grid(longest: int, unit: float, bottom: float) -> list[str]:
    """The line at 1, where sprat and a peer are level, stands out."""
    shapes = []
    for ratio in range(longest + 1):
        x, opacity = LEFT + ratio * unit, 1 if ratio == 1 else 0.3
        shapes.append(f'<path d="M{x:.1f} {TOP - GAP / 2}V{bottom}" stroke="{INK}" stroke-opacity="{opacity}"/>')
        shapes.append(label(x, bottom + 16, f"{ratio}x", "middle"))
    return shapes


def svg(rows: dict[str, Row], caption: str) -> str:
    ratios = {model: [row[peer.name] / row["sprat"] for peer in PEERS] for model, row in rows.items()}
    ratios["geometric mean"] = [geometric_mean(column) for column in zip(*ratios.values(), strict=True)]
    longest = math.ceil(max((r for pair in ratios.values() for r in pair if math.isfinite(r)), default=1))
    unit, pitch = (WIDTH - LEFT - RIGHT) / longest, BAR * len(PEERS) + GAP
    bottom = TOP + pitch * len(ratios)

    shapes = [*heading(), *grid(longest, unit, bottom), label(WIDTH / 2, bottom + 38, caption, "middle", 11)]
    for index, (model, pair) in enumerate(ratios.items()):
        y = TOP + pitch * index
        shapes.append(label(LEFT - 10, y + BAR + 4, model, "end"))
        for ratio, colour in zip(pair, COLOURS, strict=True):
            if math.isfinite(ratio):
                shapes.append(bar(LEFT, y, ratio * unit, colour))
                shapes.append(label(LEFT + ratio * unit + 5, y + BAR - 2, f"{ratio:.2f}", size=11))
            y += BAR
    frame = f'width="{WIDTH}" viewBox="0 0 {WIDTH} {bottom + BOTTOM}" font-family="sans-serif" fill="{INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])
