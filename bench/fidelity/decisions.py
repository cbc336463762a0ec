"""What "top-1" means for each model: the choices that follow from its outputs in two precisions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.suite import MODELS_BY_NAME

Array = NDArray[Any]
WINDOWS_AT_ONCE, TRANSCRIPT_TOKENS = 16, 64


def joined(exact: list[Array], rounded: list[Array]) -> tuple[Array, Array]:
    return np.concatenate(exact, axis=None), np.concatenate(rounded, axis=None)


@dataclass(frozen=True)
class Decision:
    """`keep` takes what is needed of each output, and `choose` makes all choices out of that."""

    title: str
    keep: Callable[[Array], Array]
    choose: Callable[[list[Array], list[Array]], tuple[Array, Array]] = joined


def largest(title: str) -> Decision:
    return Decision(title, lambda scores: np.asarray(scores.argmax(-1)))


def above(title: str, threshold: float) -> Decision:
    return Decision(title, lambda probabilities: probabilities > threshold)


def embedding(hidden: Array) -> Array:
    mean = hidden[0].mean(axis=0, dtype=np.float64)
    return np.asarray(mean / np.linalg.norm(mean))


def nearest_others(embeddings: list[Array]) -> Array:
    similarity = np.inner(embeddings, embeddings)
    np.fill_diagonal(similarity, -np.inf)
    return np.asarray(similarity.argmax(axis=1))


def neighbours(exact: list[Array], rounded: list[Array]) -> tuple[Array, Array]:
    return nearest_others(exact), nearest_others(rounded)


def transcribe(exact: list[Array], rounded: list[Array]) -> tuple[Array, Array]:
    """The next token that Whisper's decoder, in PyTorch, chooses from each encoding.

    Both continue the transcript of the exact one, so that one difference is counted once.
    """
    import torch
    from transformers import WhisperForConditionalGeneration

    torch.set_num_threads(1)
    repository = str(MODELS_BY_NAME["whisper_encoder"].repository)
    model = WhisperForConditionalGeneration.from_pretrained(repository).requires_grad_(False)
    choices = []
    for start in range(0, len(exact), WINDOWS_AT_ONCE):
        part = slice(start, start + WINDOWS_AT_ONCE)
        hidden = torch.from_numpy(np.concatenate(exact[part] + rounded[part]))
        last = torch.full([len(hidden) // 2], model.config.decoder_start_token_id)
        unfinished, past = last >= 0, None
        for _ in range(TRANSCRIPT_TOKENS):
            ids = last.repeat(2)[:, None]
            step = model(encoder_outputs=[hidden], decoder_input_ids=ids, cache=past)
            both = step.logits.argmax(-1).reshape(2, -1)
            choices.append(both[:, unfinished].numpy())
            last, past = both[0], step.cache
            unfinished &= last != model.config.eos_token_id
    from_exact, from_rounded = np.concatenate(choices, axis=1)
    return from_exact, from_rounded


NEAREST = Decision("nearest passage", embedding, neighbours)
TRANSCRIPT = Decision("decoder's token", np.asarray, transcribe)
LENGTH = Decision("length", lambda sound: np.asarray(sound.size))
