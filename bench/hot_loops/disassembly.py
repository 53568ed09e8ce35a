"""Finds the innermost loops in an object file."""

import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

BRANCH = re.compile(r"(j\w+|b|b\.\w+|[ct]bn?z)\s.*?0x([0-9a-f]+) <")
INDIRECT_JUMP = re.compile(r"jmpq?\s+\*|br\s")
NEVER_FALLS_THROUGH = re.compile(r"(jmpq?|b|br|retq?)(\s|$)")
PADDING = re.compile(r"nop|cs nop|xchg")


@dataclass(frozen=True)
class Function:
    name: str
    # By address, in order.
    instructions: dict[int, str]

    def successors(self) -> dict[int, list[int]]:
        addresses = [a for a, text in self.instructions.items() if not PADDING.match(text)]
        edges: dict[int, list[int]] = {address: [] for address in addresses}
        for address, following in zip(addresses, [*addresses[1:], None], strict=True):
            text = self.instructions[address]
            if following is not None and not NEVER_FALLS_THROUGH.match(text):
                edges[address].append(following)
            if (branch := BRANCH.match(text)) and (
                target := int(branch[2], 16)
            ) in self.instructions:
                edges[address] += [a for a in addresses if a >= target][:1]
        # A jump table leads to the code that nothing else does.
        unreached = set(addresses[1:]).difference(*edges.values())
        for address in addresses:
            if INDIRECT_JUMP.match(self.instructions[address]):
                edges[address] += unreached
        return edges

    def innermost_loops(self, holding: re.Pattern[str]) -> list[list[str]]:
        """Among those with such an instruction. Each from its head on, in address order."""
        loops = {
            head: body
            for head, body in natural_loops(self.successors()).items()
            if any(holding.match(self.instructions[address]) for address in body)
        }
        return [
            [self.instructions[a] for a in sorted(body, key=lambda a: (a < head, a))]
            for head, body in loops.items()
            if len(body & loops.keys()) == 1
        ]


def back_edges(edges: dict[int, list[int]]) -> Iterator[tuple[int, int]]:
    """Those that a depth-first search finds leading to its own path."""
    entry = min(edges)
    path = {entry: iter(edges[entry])}
    seen = {entry}
    while path:
        node = next(reversed(path))
        target = next(path[node], None)
        if target is None:
            del path[node]
        elif target in path:
            yield node, target
        elif target not in seen:
            seen.add(target)
            path[target] = iter(edges[target])


def natural_loops(edges: dict[int, list[int]]) -> dict[int, set[int]]:
    """The body of each loop, by its head."""
    predecessors = defaultdict(list)
    for node, targets in edges.items():
        for target in targets:
            predecessors[target].append(node)
    loops: dict[int, set[int]] = {}
    for latch, head in back_edges(edges):
        body = loops.setdefault(head, {head})
        pending = [latch]
        while pending:
            if (node := pending.pop()) not in body:
                body.add(node)
                pending += predecessors[node]
    return loops


def functions(path: Path) -> list[Function]:
    command = ["llvm-objdump-22", "--disassemble", "--no-show-raw-insn", str(path)]
    found: list[Function] = []
    for line in subprocess.check_output(command, text=True).splitlines():
        if label := re.fullmatch(r"[0-9a-f]+ <(.+)>:", line):
            found.append(Function(label[1], {}))
        elif instruction := re.match(r"\s*([0-9a-f]+):\s+(.+)", line):
            found[-1].instructions[int(instruction[1], 16)] = instruction[2].expandtabs(1)
    return found
