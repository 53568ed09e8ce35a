"""Reads workload files: one convolution or pooling layer a row."""

import csv
import io
import math
import re
from dataclasses import dataclass, fields
from pathlib import Path

Axes = tuple[int, ...]
LAYOUTS = ("blocked", "last", "first")
OPERATIONS = ("conv", "conv_transpose", "avg_pool", "max_pool")


class WorkloadError(Exception):
    """A file that cannot be read; the message names the place and the cause."""


def joined(value: object) -> str:
    """A value as workload files write it."""
    return "x".join(map(str, value)) if isinstance(value, tuple) else str(value)


@dataclass(frozen=True)
class Layer:
    """What is computed. Equal layers are timed once."""

    op: str
    batch: int
    in_channels: int
    out_channels: int
    groups: int
    size: Axes
    kernel: Axes
    stride: Axes
    dilation: Axes
    pad: Axes
    output_pad: Axes
    ceil_mode: int

    @property
    def is_conv(self) -> bool:
        return self.op.startswith("conv")

    def cells(self) -> dict[str, str]:
        return {field.name: joined(getattr(self, field.name)) for field in fields(self)}

    def flops(self, src_elements: int, dst_elements: int) -> int:
        """Of a convolution by the direct method, with none spent on inserted zeros."""
        if self.op == "conv_transpose":
            pairs = src_elements * self.out_channels
        else:
            pairs = dst_elements * self.in_channels
        return 2 * pairs // self.groups * math.prod(self.kernel)

    def __str__(self) -> str:
        def unless_one(letter: str, axes: Axes) -> str:
            return f" {letter}{joined(axes if len(set(axes)) > 1 else axes[0])}" * (max(axes) > 1)

        name = {"conv": "", "conv_transpose": "T ", "avg_pool": "avg ", "max_pool": "max "}[self.op]
        return (
            f"{name}{self.in_channels}{f'>{self.out_channels}' * self.is_conv}"
            f"{unless_one('g', (self.groups,))}{unless_one('n', (self.batch,))}"
            f" {joined(self.size)} k{joined(self.kernel)}"
            f"{unless_one('s', self.stride)}{unless_one('d', self.dilation)}"
        )


@dataclass(frozen=True)
class Row:
    network: str
    family: str
    count: int
    layer: Layer
    layout: str = "blocked"

    def cells(self) -> dict[str, str]:
        own = {"network": self.network, "family": self.family, "op": self.layer.op}
        return own | {"count": str(self.count)} | self.layer.cells() | {"layout": self.layout}

    def __str__(self) -> str:
        return f"{self.network} {self.family} {self.layer}"


COLUMNS = ("network", "family", "op", "count", *(field.name for field in fields(Layer)[1:]))


def parse_row(cells: dict[str, str]) -> Row:
    def number(name: str, least: int = 1) -> int:
        # Spreadsheets and data frames save 64 as 64.0, and 0 as FALSE.
        text = {"true": "1", "false": "0"}.get(cells[name].lower(), cells[name])
        match = re.fullmatch(r"(\d+)([.,]00?)?", text)
        if not match or int(match[1]) < least:
            raise WorkloadError(f"{name} is '{cells[name]}'; must be a whole number from {least}")
        return int(match[1])

    def axes(name: str, rank: int = 0) -> Axes:
        parts = re.split(r"\s*[x\N{MULTIPLICATION SIGN}]\s*", cells[name].lower())
        if len(parts) > 3 or not all(part.isdecimal() for part in parts):
            raise WorkloadError(f"{name} is '{cells[name]}'; must be 1 to 3 numbers joined by x")
        if rank and len(parts) not in (1, rank):
            raise WorkloadError(f"{name} is '{cells[name]}', but size has {rank} axes")
        return tuple(map(int, parts)) * (rank if rank and len(parts) == 1 else 1)

    op = cells["op"].lower()
    if op not in OPERATIONS:
        raise WorkloadError(f"op is '{cells['op']}'; must be one of {', '.join(OPERATIONS)}")
    for name in ("network", "family"):
        if not cells[name]:
            raise WorkloadError(f"{name} is empty")
    rank = len(axes("size"))
    layer = Layer(
        op=op,
        batch=number("batch"),
        in_channels=number("in_channels"),
        out_channels=number("out_channels"),
        groups=number("groups"),
        size=axes("size"),
        kernel=axes("kernel", rank),
        stride=axes("stride", rank),
        dilation=axes("dilation", rank),
        pad=axes("pad", rank),
        output_pad=axes("output_pad", rank),
        ceil_mode=number("ceil_mode", least=0),
    )
    layout = cells.get("layout", "").lower() or "blocked"
    if layout not in LAYOUTS:
        raise WorkloadError(f"layout is '{cells['layout']}'; must be one of {', '.join(LAYOUTS)}")
    return Row(cells["network"].lower(), cells["family"].lower(), number("count"), layer, layout)


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def read_table(path: Path, columns: tuple[str, ...]) -> list[tuple[int, dict[str, str]]]:
    """The line number and cells of each row under the header, which must name `columns`."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise WorkloadError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise WorkloadError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from error
    delimiter = max(",;\t|", key=text.count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    header: list[str] = []
    table = []
    for record in reader:
        names = [column_name(cell) for cell in record]
        if not any(names) or names[0].startswith("#") or names == header:
            continue
        if header:
            cells = [cell.strip() for cell in record] + [""] * len(header)
            table.append((reader.line_num, dict(zip(header, cells, strict=False))))
        elif len(set(names) & set(columns)) > 1:
            header = names
    if wrong := [name for name in columns if header.count(name) != 1]:
        raise WorkloadError(f"{path}: the header needs one column each for {', '.join(wrong)}")
    return table


def read_workload(path: Path) -> list[Row]:
    rows = []
    for line, cells in read_table(path, COLUMNS):
        try:
            rows.append(parse_row(cells))
        except WorkloadError as error:
            raise WorkloadError(f"{path}, line {line}: {error}") from None
    return rows
