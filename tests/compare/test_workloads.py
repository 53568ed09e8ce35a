"""The workload reader. Needs bench/compare on PYTHONPATH."""

import tempfile
import unittest
from pathlib import Path

import targets
from generate import generate
from workloads import COLUMNS, Layer, Row, WorkloadError, read_workload

HEADER = ",".join(COLUMNS)
LINE = "net,conv2d,conv,2,1,64,32,1,56x28,3x3,1x1,1x1,1x1,0x0,0"
CLEAN = f"{HEADER}\n{LINE}\n"
LAYER = Layer("conv", 1, 64, 32, 1, (56, 28), (3, 3), (1, 1), (1, 1), (1, 1), (0, 0), 0)
ROW = Row("net", "conv2d", 2, LAYER)


def read(text, encoding="utf-8"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "layers.csv")
        path.write_bytes(text.encode(encoding))
        return read_workload(path)


class WorkloadTest(unittest.TestCase):
    def test_files_as_people_save_them(self):
        variants = {
            "clean": CLEAN,
            "byte order mark": "\ufeff" + CLEAN,
            "CRLF": CLEAN.replace("\n", "\r\n"),
            "semicolons": CLEAN.replace(",", ";"),
            "tabs": CLEAN.replace(",", "\t"),
            "spaces": CLEAN.replace(",", " , "),
            "capitals": CLEAN.upper(),
            "title and empty rows": f"My layers\n\n{HEADER}\n,,,\n# note\n{LINE}\n\n",
            "decimals": CLEAN.replace(",64,", ",64.0,"),
            "one number for all axes": CLEAN.replace("3x3", "3"),
            "more columns": f"note,{HEADER},ours_us\nnew,{LINE},1.5\n",
        }
        for name, text in variants.items():
            with self.subTest(name):
                self.assertEqual(read(text), [ROW])

    def test_errors_name_the_cause(self):
        cases = {
            "one column each for kernel": CLEAN.replace("kernel", "window"),
            "line 2: op is 'deconv'": CLEAN.replace(",conv,", ",deconv,"),
            "line 2: in_channels is '1.024'": CLEAN.replace(",64,", ",1.024,"),
            "line 2: kernel is '3x3x3', but size has 2 axes": CLEAN.replace("3x3", "3x3x3"),
            "line 2: ceil_mode is ''": CLEAN.replace(",0\n", "\n"),
        }
        for message, text in cases.items():
            with self.subTest(message), self.assertRaisesRegex(WorkloadError, message):
                read(text)
        with self.assertRaisesRegex(WorkloadError, "not UTF-8"):
            read(CLEAN, "utf-16")

    def test_every_shipped_row_has_a_target(self):
        paths = (Path(__file__).parents[2] / "bench/workloads").glob("*.csv")
        families = {row.family for path in paths for row in read_workload(path)}
        self.assertEqual(families, {group.family for group in targets.GROUPS})

    def test_a_row_counts_in_its_family_and_in_its_part(self):
        groups = targets.grouped([(ROW, 2.0)])
        self.assertEqual([str(group) for group in groups], ["conv2d", "conv2d, 3x3 from 28x28"])

    def test_a_layout_column_is_read(self):
        self.assertEqual(read(f"{HEADER},layout\n{LINE},Last\n")[0].layout, "last")
        with self.assertRaisesRegex(WorkloadError, "line 2: layout is 'nhwc'"):
            read(f"{HEADER},layout\n{LINE},nhwc\n")

    def test_generated_layers_are_seeded_and_cover_every_family_rank_and_layout(self):
        rows = generate(500, 1, [])
        self.assertEqual(rows[:50], generate(50, 1, []))
        self.assertNotEqual(rows[:50], generate(50, 2, []))
        self.assertEqual({row.family for row in rows}, {group.family for group in targets.GROUPS})
        self.assertEqual(len({(len(row.layer.size), row.layout) for row in rows}), 9)
        self.assertEqual({row.family for row in generate(20, 1, ["stem"])}, {"stem"})

    def test_flops_of_the_direct_method(self):
        self.assertEqual(LAYER.flops(64 * 56 * 28, 32 * 56 * 28), 2 * 64 * 32 * 9 * 56 * 28)
