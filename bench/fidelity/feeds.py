"""The real data as each model takes it. `count` is how many photos, passages or recordings."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from bench import applications, samples
from bench.cache import hub_path
from bench.engines import OnnxRuntime
from bench.fidelity import data
from bench.suite import MODELS_BY_NAME, Tensors

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
HALVES = (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)
SENTENCE_TOKENS, PROMPT_TOKENS = 128, 32
WINDOW = 30 * data.RATE
FRAME, FRAME_CONTEXT = 512, 64
SPOKEN_SHARE, SPOKEN_LETTERS = 20, 120


def images(statistics: tuple[tuple[float, ...], ...], count: int) -> Iterator[Tensors]:
    mean, deviation = np.array(statistics, np.float32)[..., None, None]
    return ({"image": ((crop - mean) / deviation)[None]} for crop in data.crops(count))


def tokens(vocabulary: Path, longest: int, count: int) -> Iterator[Tensors]:
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary))
    tokenizer.no_padding()
    tokenizer.enable_truncation(longest)
    for passage in data.passages(count):
        ids = np.array([tokenizer.encode(passage).ids], np.int64)
        yield {"input_ids": ids, "attention_mask": np.ones_like(ids)}


def sentences(count: int) -> Iterator[Tensors]:
    repository = str(MODELS_BY_NAME["minilm"].repository)
    vocabulary = hub_path("minilm_tokenizer.json", repository, "tokenizer.json")
    for feed in tokens(vocabulary, SENTENCE_TOKENS, count):
        yield feed | {"token_type_ids": np.zeros_like(feed["input_ids"])}


def prompts(decoder_files: Callable[[], list[Path]], count: int) -> Iterator[Tensors]:
    """Without the key-value cache, whose shapes are the model's to say."""
    for feed in tokens(decoder_files()[1], PROMPT_TOKENS, count):
        yield feed | {"position_ids": np.arange(feed["input_ids"].size)[None]}


def spectrograms(count: int) -> Iterator[Tensors]:
    """The recordings joined, and cut into Whisper's 30 s windows. Silence fills the last."""
    from transformers import WhisperFeatureExtractor

    extract = WhisperFeatureExtractor()  # type: ignore[no-untyped-call]
    sound = np.concatenate([data.recording(path) for path in data.recording_files(count)])
    for start in range(0, len(sound), WINDOW):
        features = extract(sound[start : start + WINDOW], sampling_rate=data.RATE)
        yield {"features": np.asarray(features.input_features, np.float32)}


def frames(count: int) -> Iterator[Tensors]:
    """A recording's 32 ms frames, each after the end of the one before, as Silero takes them."""
    for path in data.recording_files(count):
        sound = np.pad(data.recording(path), (FRAME_CONTEXT, 0))
        windows = np.lib.stride_tricks.sliding_window_view(sound, FRAME_CONTEXT + FRAME)
        yield {"input": windows[::FRAME].copy()}


def overheard(model: Path, work: Callable[[], object]) -> list[Tensors]:
    """What an application feeds to `model` while it does `work` on ONNX Runtime."""
    sessions = OnnxRuntime.library().InferenceSession
    run, feeds = sessions.run, []

    def listen(session: Any, names: Any, feed: Tensors, *options: Any) -> Any:
        if Path(session._model_path).samefile(model):
            feeds.append({name: np.array(value) for name, value in feed.items()})
        return run(session, names, feed, *options)

    with patch.object(sessions, "run", listen):
        work()
    return feeds


def signs(stage: str, count: int) -> list[Tensors]:
    reader = applications.ocr_reader()
    photos = data.files(data.SIGNS)[:count]
    return overheard(applications.ocr_model(stage), lambda: [reader(photo) for photo in photos])


def file_contents(count: int) -> Iterator[Tensors]:
    work = applications.name_file_types(*data.installed_files(count))
    for batch in overheard(applications.magika_model(), work):
        yield from ({"bytes": row[None].astype(np.int32)} for row in batch["bytes"])


def phonemes(count: int) -> list[Tensors]:
    """Of the start of one passage in SPOKEN_SHARE, since speaking is slow."""
    (voice,) = samples.voice()
    say, texts = samples.speaker(voice), data.passages(-(-count // SPOKEN_SHARE))
    return overheard(voice, lambda: [say(text[:SPOKEN_LETTERS]) for text in texts])
