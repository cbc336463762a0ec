"""Programs written for ONNX Runtime, which run on whatever `import onnxruntime` gives them.

A program's files are made in the parent. It is then started in a worker, which is why its package
is imported late, and returns a function that does one piece of work and gives its answer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from bench import samples
from bench.cache import decoder_path, hub_path

Work = Callable[[], object]

TOKENS_A_TURN = 8


def shipped(package: str, file: str) -> Path:
    """A file inside an installed package, which is not imported."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"No module named '{package}'")
    return Path(spec.origin).parent / file


OCR_MODELS = {
    "Det": "PP-OCRv6_det_small",
    "Cls": "ch_ppocr_mobile_v2.0_cls_mobile",
    "Rec": "PP-OCRv6_rec_small",
}


def ocr_model(stage: str) -> Path:
    return shipped("rapidocr", f"models/{OCR_MODELS[stage]}.onnx")


def magika_model() -> Path:
    return shipped("magika", "models/standard_v3_3/model.onnx")


def silero_model() -> Path:
    return shipped("silero_vad", "data/silero_vad.onnx")


def ocr_reader() -> Callable[[Path], Any]:
    from rapidocr import RapidOCR

    # With its models named, it never turns to the network.
    models = {f"{stage}.model_path": str(ocr_model(stage)) for stage in OCR_MODELS}
    return RapidOCR(params=models | {"Global.log_level": "error"})


def read_page(page: Path) -> Work:
    reader = ocr_reader()
    return lambda: list(reader(page).txts)


def name_file_types(*files: Path) -> Work:
    from magika import Magika

    magika = Magika()
    return lambda: [str(result.dl.label) for result in magika.identify_paths(files)]


def find_speech(recording: Path) -> Work:
    import silero_vad  # type: ignore[import-untyped]
    import torch

    model = silero_vad.load_silero_vad(onnx=True)
    audio = torch.from_numpy(np.load(recording))
    return lambda: silero_vad.get_speech_timestamps(audio, model)


def speak(voice: Path) -> Work:
    say, sentences = samples.speaker(voice), cycle(samples.SENTENCES)
    return lambda: len(say(next(sentences)))


def decode(past: int, model: Path, vocabulary: Path) -> Work:
    """Each call continues the same text, so that no length of the cache comes twice."""
    import tokenizers

    from bench.decoding import greedy_tokens

    tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary))
    text = tokenizer.encode(" ".join(samples.SENTENCES)).ids
    prompt = [*islice(cycle(text), past), *tokenizer.encode(samples.PROMPT).ids]
    stream = greedy_tokens(model, prompt)
    tokens: list[int] = []

    def work() -> str:
        tokens.extend(next(stream) for _ in range(TOKENS_A_TURN))
        return str(tokenizer.decode(tokens, skip_special_tokens=False))

    return work


def decoder_files(name: str, repository: str) -> list[Path]:
    vocabulary = hub_path(f"{name}_tokenizer.json", repository, "tokenizer.json")
    return [decoder_path(name, repository), vocabulary]


@dataclass(frozen=True)
class Task:
    """One row of the results. The rows of one application count once in the mean."""

    name: str
    label: str
    group: str  # The application.
    files: Callable[[], list[Path]]
    start: Callable[..., Work]
    logits: bool = False
    # One model's output decides what the next is given, so outputs compare only on replayed inputs.
    staged: bool = False


DISTILGPT2 = partial(decoder_files, "distilgpt2", "distilbert/distilgpt2")
SMOLLM2 = partial(decoder_files, "smollm2", "HuggingFaceTB/SmolLM2-135M-Instruct")

TASKS = [
    Task("rapidocr", "RapidOCR, a page", "rapidocr", samples.page, read_page, staged=True),
    Task("magika", "Magika, 8 files", "magika", samples.documents, name_file_types),
    Task("silero", "Silero VAD, a recording", "silero", samples.recording, find_speech),
    Task("piper", "Piper, a sentence", "piper", samples.voice, speak),
    Task("decoding-gpt2", "DistilGPT2, 8 tokens", "decoding", DISTILGPT2, partial(decode, 0), True),
    *(
        Task(
            f"decoding-smollm2-{past}",
            f"SmolLM2-135M, 8 tokens after {past:,}",
            "decoding",
            SMOLLM2,
            partial(decode, past),
            logits=True,
        )
        for past in (0, 512, 2000)
    ),
]
