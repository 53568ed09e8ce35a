"""Draws the CSV files of scripts/compare as an SVG: each family's speed-up against its target."""

import argparse
import math
import sys
from html import escape
from pathlib import Path
from statistics import geometric_mean

import targets
from workloads import COLUMNS, WorkloadError, parse_row, read_table

Ratios = dict[targets.Group, list[float]]

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 800, 190, 735, 78, 48
BAR, GAP = 13, 9
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
INK, GREY, GRID = "#1f2328", "#656d76", "#e4e7eb"


def read_ratios(path: Path) -> Ratios:
    values = []
    for line, cells in read_table(path, (*COLUMNS, "ours_us", "peer_us")):
        try:
            ours, peer = float(cells["ours_us"]), float(cells["peer_us"])
            if not (0 < ours < math.inf and 0 < peer < math.inf):
                raise ValueError
            values.append((parse_row(cells), peer / ours))
        except ValueError:
            raise WorkloadError(f"{path}, line {line}: ours_us and peer_us must be times") from None
        except WorkloadError as error:
            raise WorkloadError(f"{path}, line {line}: {error}") from None
    if not values:
        raise WorkloadError(f"{path}: no rows")
    return targets.grouped(values)


def element(tag: str, content: str = "", **attributes: float | str) -> str:
    pairs = (
        f'{name.replace("_", "-")}="{value if isinstance(value, str) else round(value, 1)}"'
        for name, value in attributes.items()
    )
    return f"<{tag} {' '.join(pairs)}>{content}</{tag}>"


def text(x: float, y: float, content: str, anchor: str = "start", **style: float | str) -> str:
    """Centred on `y`."""
    return element("text", escape(content), x=x, y=y + 4, text_anchor=anchor, **style)


def upright(x: float, top: float, bottom: float, colour: str, width: float = 1) -> str:
    return element("line", x1=x, x2=x, y1=top, y2=bottom, stroke=colour, stroke_width=width)


def dot(x: float, y: float) -> str:
    """One that is off the scale becomes an arrow at its end."""
    if x > RIGHT:
        return element("path", d=f"M{RIGHT + 4} {y - 3}l6 3l-6 3z", fill=INK, opacity=0.3)
    return element("circle", cx=x, cy=y, r=2, fill=INK, opacity=0.3)


class Axis:
    """Logarithmic, from one power of two to another."""

    def __init__(self, least: float, most: float) -> None:
        self.low = math.floor(math.log2(min(least, 1)))
        self.high = math.ceil(math.log2(max(most, 2)))

    def x(self, ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(ratio) - self.low) / (self.high - self.low)

    def draw(self, bottom: float) -> list[str]:
        shapes = [text((LEFT + RIGHT) / 2, bottom + 32, "peer's time over ours", "middle")]
        for ratio in (2.0**power for power in range(self.low, self.high + 1)):
            shapes.append(upright(self.x(ratio), TOP - GAP, bottom, GREY if ratio == 1 else GRID))
            label = f"{ratio:g}\N{MULTIPLICATION SIGN}"
            shapes.append(text(self.x(ratio), bottom + 12, label, "middle", fill=GREY))
        return shapes


def draw_legend(names: list[str]) -> list[str]:
    shapes = [upright(20, 42, 56, INK, 2), text(28, 49, "target")]
    shapes += [dot(90, 49), text(98, 49, "one layer")]
    x = LEFT
    for name, colour in zip(names, COLOURS, strict=False):
        shapes.append(element("rect", x=x, y=43, width=12, height=12, fill=colour, opacity=0.7))
        shapes.append(text(x + 17, 49, name))
        x += 36 + 7 * len(name)
    return shapes


def draw_bar(axis: Axis, top: float, ratios: list[float], colour: str) -> list[str]:
    mean = geometric_mean(ratios)
    start, end = sorted((axis.x(1), axis.x(mean)))
    return [
        element("rect", x=start, y=top, width=end - start, height=BAR, fill=colour, opacity=0.7),
        *(dot(axis.x(ratio), top + BAR / 2) for ratio in ratios),
        text(WIDTH - 16, top + BAR / 2, f"{mean:.2f}", "end", font_weight="bold"),
    ]


def draw(title: str, series: list[tuple[str, Ratios]]) -> str:
    present = list(dict.fromkeys(group for _, ratios in series for group in ratios))
    groups = sorted(present, key=(*targets.GROUPS, *present).index)
    measured = [values for _, ratios in series for values in ratios.values()]
    # Every loss is on the scale, but single large gains must not squeeze the rest.
    marks = [
        *map(geometric_mean, measured),
        *(group.target_in("blocked", "f32") or 1 for group in groups),
    ]
    axis = Axis(min(map(min, measured)), max(marks))
    band = BAR * len(series)
    bottom = TOP + len(groups) * (band + GAP)
    shapes = [
        element("rect", width="100%", height="100%", fill="white"),
        text(16, 20, title, font_size=15, font_weight="bold"),
        *draw_legend([name for name, _ in series] if len(series) > 1 else ["geometric mean"]),
        *axis.draw(bottom),
    ]
    for index, group in enumerate(groups):
        top = TOP + index * (band + GAP)
        colour = GREY if group.part else INK
        shapes.append(text(LEFT - 12, top + band / 2, str(group), "end", fill=colour))
        for place, (_, ratios) in enumerate(series):
            if group in ratios:
                shapes += draw_bar(axis, top + place * BAR, ratios[group], COLOURS[place])
        if target := group.target_in("blocked", "f32"):
            shapes.append(upright(axis.x(target), top - 3, top + band + 3, INK, 2))
    return element(
        "svg",
        "\n".join(["", *shapes, ""]),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {WIDTH} {bottom + BOTTOM}",
        width=WIDTH,
        font_family="sans-serif",
        font_size=12,
        fill=INK,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/chart", description=__doc__)
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="RESULTS.csv", help="each is a series of that name")
    add("--title", default="convpool against the faster of oneDNN and ONNX Runtime")
    options = parser.parse_args()
    if len(options.files) > len(COLOURS):
        parser.error(f"at most {len(COLOURS)} files fit one chart")
    try:
        svg = draw(options.title, [(path.stem, read_ratios(path)) for path in options.files])
    except WorkloadError as error:
        sys.exit(f"chart: {error}")
    sys.stdout.buffer.write(f"{svg}\n".encode())


if __name__ == "__main__":
    main()
