"""The suite's ONNX files in .cache/models, made on first use."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.suite import Exporter, Model

FOLDER = Path(__file__).resolve().parents[1] / ".cache" / "models"
RUNS = FOLDER.with_name("runs")


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """Return the file called `name`, after having `write` make it if it is missing."""
    path = FOLDER / name
    if path.exists():
        return path
    print(f"making {path}", file=sys.stderr)
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        draft = Path(folder) / path.name
        write(draft)
        # External weights move first, so that a model that exists is complete.
        for weights in set(draft.parent.iterdir()) - {draft}:
            weights.replace(FOLDER / weights.name)
        draft.replace(path)
    return path


# The writers import late: their imports take seconds, and a run with a full cache needs none.
def download(repository: str, file: str, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, file), path)


def write_model(model: Model, path: Path) -> None:
    if model.exporter is Exporter.HUB:
        assert model.repository is not None
        download(model.repository, "onnx/model.onnx", path)
    else:
        from bench.export import export_model

        export_model(model, path)


def write_decoder(repository: str, path: Path) -> None:
    from bench.export_decoder import export_decoder

    export_decoder(repository, path)


def write_ncnn(source: Path, shape: tuple[int, ...], path: Path) -> None:
    # pnnx leaves several other files beside its input.
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        link = Path(folder) / source.name
        link.symlink_to(source)
        options = [f"inputshape=[{','.join(map(str, shape))}]", "fp16=0"]
        outputs = [f"ncnnparam={path}", f"ncnnbin={path.with_suffix('.bin')}"]
        pnnx = Path(sys.executable).with_name("pnnx")
        subprocess.run([pnnx, link, *options, *outputs], check=True, capture_output=True)


def ncnn_path(source: Path, shape: tuple[int, ...]) -> Path:
    return cached(f"{source.stem}.ncnn.param", partial(write_ncnn, source, shape))


def model_path(model: Model) -> Path:
    return cached(f"{model.name}.onnx", partial(write_model, model))


def decoder_path(name: str, repository: str) -> Path:
    return cached(f"{name}_with_past.onnx", partial(write_decoder, repository))


def hub_path(name: str, repository: str, file: str) -> Path:
    return cached(name, partial(download, repository, file))
