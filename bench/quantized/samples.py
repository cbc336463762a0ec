"""Real inputs for calibration, and others for judging the result."""

from functools import cache
from itertools import islice

import numpy as np

from bench.fidelity import data, feeds
from bench.fidelity.studies import STUDIES
from bench.suite import Model, Tensors

CALIBRATION_SAMPLES = 40
TUNING_SAMPLES = 60  # The quantiser's defaults were chosen on these, so they do not judge it.
PADDED_TOKENS = 64


def padded(feed: Tensors) -> Tensors:
    """ONNX Runtime's histograms need samples of one shape."""
    room = [(0, 0), (0, PADDED_TOKENS)]
    return {name: np.pad(tokens, room)[:, :PADDED_TOKENS].copy() for name, tokens in feed.items()}


@cache
def _inputs(name: str, count: int) -> list[Tensors]:
    if name == "minilm":
        return list(map(padded, feeds.sentences(count)))
    # No later crop is of a photo that calibration has seen.
    photos = data.photo_files(2 * count)
    seen = set(photos[:CALIBRATION_SAMPLES])
    crops = enumerate(STUDIES[name].feeds(len(photos)))
    kept = (feed for i, feed in crops if i < CALIBRATION_SAMPLES or photos[i] not in seen)
    return list(islice(kept, count))


def calibration(model: Model) -> list[Tensors]:
    return _inputs(model.name, CALIBRATION_SAMPLES)


def held_out(model: Model, count: int) -> list[Tensors]:
    first = CALIBRATION_SAMPLES + TUNING_SAMPLES
    return _inputs(model.name, first + count)[first:]
