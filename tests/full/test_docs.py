"""The examples of README.md and docs/: Python and commands are run, and C and C++ compiled."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

import command

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/fashion_mnist"
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}

# A Python block or a command that contains one of these is not run.
SKIPPED = {
    '"cuda': "needs a GPU",
    "ridgeline.ray": "starts a Ray cluster",
    "ridgeline serve": "never returns",
    "ridgeline peak": "measures for long",
    "ridgeline profile": "measures for long",
    "net.profile(": "measures for long",
    "libtoy_device.so": "needs an installed Ridgeline to build against",
    "design/plugin.so": "needs a compiled design",
}

# The names that examples use without defining them.
IMAGE = "import numpy, ridgeline; image = numpy.load('image.npy'); "
PYTHON_NAMES = {
    "README.md": IMAGE + "array = image; import torch; model = torch.nn.Linear(2, 2)",
    "bundles.md": "import ridgeline; from pathlib import Path",
    "compare.md": IMAGE + "images = [image, image / 2]",
    "quantizing.md": IMAGE + "images = [image, image / 2]",
    "queues.md": IMAGE + "x = image",
}
C_NAMES = """#include <stdio.h>
#include <ridgeline/c_api.h>
extern RidgelineDevice* device;
extern RidgelineRequest *requests[32], *finished[32];"""
CXX_NAMES = """#include <complex>
#include <iostream>
#include <ridgeline/calculator.h>
#include <ridgeline/inferencer.h>
extern const ridgeline::Inferencer net, tested, baseline;
extern const ridgeline::Tensor tensor, image, first, second;
extern const std::vector<ridgeline::Tensor> images;
void Show(const ridgeline::Tensor&);"""


def blocks(page, language):
    """Yields each block's code, and the number of its first line."""
    text = PAGES[page].read_text()
    for match in re.finditer(r"^```(\S*)\n(.*?)^```$", text, re.M | re.S):
        if match[1] == language:
            yield match[2], text.count("\n", 0, match.start(2)) + 1


def python_blocks(page):
    """Each is padded, so that a traceback has the page's line numbers."""
    return ["\n" * (line - 1) + code for code, line in blocks(page, "python")]


def commands(page):
    script = "".join(code for code, _ in blocks(page, "sh")).replace("\\\n", "")
    return [line for line in script.splitlines() if line.startswith("ridgeline ")]


def runnable(extract, page):
    return [code for code in extract(page) if not any(key in code for key in SKIPPED)]


def run(arguments, folder, source=None):
    # A relative PYTHONPATH would not hold in `folder`.
    paths = {"PYTHONPATH": command.PROGRAM.parents[2], "PATH": command.PROGRAM.parent}
    env = os.environ | {k: f"{v}{os.pathsep}{os.environ.get(k, '')}" for k, v in paths.items()}
    options = {"cwd": folder, "env": env, "input": source, "text": True, "timeout": 600}
    process = subprocess.run(arguments, capture_output=True, **options)
    assert process.returncode == 0, f"{arguments[-1]}\n{process.stdout}{process.stderr}"


@pytest.fixture
def folder(tmp_path, page):
    """Holds the files that examples read."""
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    shutil.copytree(EXAMPLE, tmp_path / "examples/fashion_mnist")
    for name in ("small.onnx", "original.onnx"):
        shutil.copy(EXAMPLE / "model.onnx", tmp_path / name)
    image = np.loadtxt(EXAMPLE / "trouser.txt", np.float32).reshape(1, 1, 28, 28)
    for name in ("image", "cat", "photo", "samples/0", "samples/1", "other_samples/0"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / name, image)
        image = np.roll(image, 1)
    if page == "queues.md":
        text = '<ir_version: 8, opset_import: ["": 17]> g (float[n,1,28,28] x) => (y) {y = Relu(x)}'
        command.save(onnx.parser.parse_model(text), tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(python_blocks, page)])
def test_python(page, folder):
    program = [PYTHON_NAMES.get(page, "")]
    for code in runnable(python_blocks, page):
        program.append(f"exec(compile({code!r}, {str(PAGES[page])!r}, 'exec'))")
    run([sys.executable, "-"], folder, "\n".join(program))


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(commands, page)])
def test_commands(page, folder):
    for line in runnable(commands, page):
        run(["sh", "-c", line], folder)


@pytest.mark.parametrize(
    ("language", "compiler", "names"),
    [("c", ["cc", "-std=c11"], C_NAMES), ("c++", ["c++", "-std=c++20"], CXX_NAMES)],
    ids=["c", "c++"],
)
def test_blocks_compile(language, compiler, names):
    include = re.compile(r"^#include.*", re.M)
    includes, functions = [], []
    for page, path in PAGES.items():
        for code, line in blocks(page, language):
            includes += include.findall(code)
            body = f'#line {line} "{path}"\n{include.sub("", code)}'
            functions.append(f"void Example{len(functions)}(void) {{\n{body}}}")
    assert functions
    flags = ["-fsyntax-only", "-pedantic-errors", "-Iinclude", "-x", language, "-"]
    run(compiler + flags, ROOT, "\n".join([names, *includes, *functions]))


def test_every_skip_has_an_example():
    examples = "\n".join(code for page in PAGES for code in python_blocks(page) + commands(page))
    assert [key for key in SKIPPED if key not in examples] == []
