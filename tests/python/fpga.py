"""Exports a model for an FPGA, and runs the simulation of the design."""

import subprocess

import numpy as np

import command


def make(folder, *targets, flags="-O1"):
    process = subprocess.run(
        ["make", "-j2", "-C", folder, f"CXXFLAGS={flags}", *targets], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


class Design:
    def __init__(self, model, folder, *options):
        self.folder = folder / "design"
        self.report = command.report("export-hls", model, "-o", self.folder, *options)

    def kinds(self):
        return {kernel["name"].rstrip("0123456789") for kernel in self.report["kernels"]}

    def run_text(self, text):
        """The CompletedProcess of `sim`, which writes output.txt."""
        make(self.folder, "sim")
        (self.folder / "input.txt").write_bytes(text.encode())
        arguments = ["./sim", "input.txt", "output.txt"]
        return subprocess.run(arguments, cwd=self.folder, capture_output=True, text=True)

    def run(self, feeds):
        numbers = np.concatenate([x.ravel() for x in feeds.values()]).tolist()
        process = self.run_text("".join(f"{number:.9g}\n" for number in numbers))
        assert process.returncode == 0, process.stderr
        return np.loadtxt(self.folder / "output.txt", ndmin=1)

    def plugin(self):
        make(self.folder, "plugin")
        return str(self.folder / "plugin.so")
