"""scripts/onnxruntime MODEL and --upgrade."""

import subprocess
import sys
import tempfile
from pathlib import Path

import convpool.onnxruntime
import numpy as np
import onnx
from builder import Builder, ProviderTest, sessions

# Models that release 0.1 rewrote, each with an input and the outputs that its operator gave.
STORED = Path(__file__).parent / "stored"


class Commands(ProviderTest):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def command(self, module, *arguments, status=0):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stdout + result.stderr

    def compare(self, model, *arguments, status=0):
        (self.folder / "model.onnx").write_bytes(model)
        arguments = (self.folder / "model.onnx", "--seconds", 0, *arguments)
        return self.command("compare_models", *arguments, status=status)

    def test_stored_models_upgrade_to_the_same_results(self):
        new = self.folder / "new.onnx"
        for name in ("unet", "inception", "opset10"):
            with self.assertRaisesRegex(ValueError, "--upgrade"):
                convpool.onnxruntime.session(STORED / f"{name}.onnx")
            self.command("upgrade", "--upgrade", STORED / f"{name}.onnx", "--output", new)
            onnx.checker.check_model(new, full_check=True)
            stored = dict(np.load(STORED / f"{name}.npz"))
            feeds = {"x": stored.pop("x")}
            for session in sessions(new):
                self.assert_same(session.run(None, feeds), [*stored.values()])
        again = self.command("upgrade", "--upgrade", new, "--output", new, status=1)
        self.assertIn("needs no upgrade", again)

    def test_scalars_labels_and_outputs_near_zero(self):
        b = Builder("n", 3, "h", 8)
        y = b.conv("x", 3, 16)
        nothing = b.op("Sub", b.op("Div", b.op("Mul", y, b.constant(3)), b.constant(3)), y)
        steps = b.op("Cast", b.input("steps", [], np.int64), to=onnx.TensorProto.FLOAT)
        scaled = b.op("Mul", b.op("Mul", y, b.input("gain", [])), steps)
        model = b.model(b.op("ArgMax", scaled, axis=1), nothing)
        self.assertIn("--shape x=1x3x?x8", self.compare(model, status=1))
        np.savez(self.folder / "in.npz", x=np.ones((2, 3, 5, 8)), gain=2.0)
        report = self.compare(model, "--input", self.folder / "in.npz")
        self.assertRegex(report, "left to the runtime: .*1 ArgMax.*no such operator")
        self.assertRegex(report, "outputs agree")
        self.assertRegex(report, "times as fast|SLOWER")

    def test_a_tolerance_that_is_missed_fails(self):
        b = Builder(1, 32, 20, 20)
        np.save(self.folder / "x.npy", np.random.default_rng(0).normal(size=(1, 32, 20, 20)))
        arguments = ("--input", self.folder / "x.npy", "--tolerance", 1e-12)
        report = self.compare(b.model(b.conv("x", 32, 32)), *arguments, status=1)
        self.assertIn("differs by", report)
