"""Each trained model with its real inputs, and what comes of running it in both precisions."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import applications, samples
from bench.accuracy import MINIMUM_I16_SNR, decibels, energies
from bench.cache import model_path
from bench.engines import Ridgeline, RidgelineI16
from bench.fidelity import data, feeds
from bench.fidelity.decisions import LENGTH, NEAREST, TRANSCRIPT, Array, Decision, above, largest
from bench.suite import MODELS_BY_NAME, Tensors

MINIMUM_AGREEMENT = 0.995
PROFILED_RUNS = 4


def first_output(net: Any, feed: Tensors) -> Array:
    output: Array = net.run(feed)[net.outputs[0].name]
    return output


def from_empty_cache(net: Any, feed: Tensors) -> Array:
    caches = (tensor for tensor in net.inputs if tensor.name not in feed)
    empty = {t.name: np.zeros((1, t.shape[1], 0, t.shape[3]), np.float32) for t in caches}
    return first_output(net, feed | empty)


def frame_by_frame(net: Any, feed: Tensors) -> Array:
    """Each precision feeds back its own state, so that errors can add up."""
    state, probabilities = np.zeros((2, 1, 128), np.float32), []
    for frame in feed["input"]:
        outputs = net.run({"input": frame[None], "state": state, "sr": np.array(data.RATE)})
        probabilities.append(outputs["output"])
        state = outputs["stateN"]
    return np.concatenate(probabilities)


class Counted:
    """An `Inferencer` that also profiles its first runs, to count their work in fixed point."""

    def __init__(self, net: Any, runs: int) -> None:
        self.net, self.runs = net, runs
        self.inputs, self.outputs = net.inputs, net.outputs
        self.profiles: list[dict[str, Any]] = []

    def run(self, feed: Tensors) -> Any:
        if len(self.profiles) < self.runs:
            self.profiles.append(self.net.profile(feed, seconds=0).to_dict())
        return self.net.run(feed)

    def share(self, part: str, whole: str) -> float:
        parts, wholes = (sum(profile[key] for profile in self.profiles) for key in (part, whole))
        return float(parts / wholes) if wholes else 0.0


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    path: Callable[[], Path]
    unit: str  # What one input is, in the plural.
    feeds: Callable[[int], Iterable[Tensors]]
    decision: Decision
    logits: bool = False
    run: Callable[[Any, Tensors], Array] = first_output


@dataclass(frozen=True)
class Finding:
    """The SNRs leave out inputs whose output has another shape, which count as another choice."""

    inputs: int
    pooled_snr: float
    worst_snr: float
    choices: int
    differing: int
    fixed_point_share: float = 0
    recomputed_share: float = 0

    @property
    def agreement(self) -> float:
        return 1 - self.differing / self.choices

    @property
    def passes(self) -> bool:
        return self.pooled_snr >= MINIMUM_I16_SNR and self.agreement >= MINIMUM_AGREEMENT


def compare(study: Study, count: int, exact_net: Any, rounded_net: Any) -> Finding:
    sums, kept_exact, kept_rounded = [], [], []
    for feed in study.feeds(count):
        exact, rounded = study.run(exact_net, feed), study.run(rounded_net, feed)
        if exact.shape == rounded.shape:
            sums.append(energies(exact, rounded, study.logits))
        kept_exact.append(study.decision.keep(exact))
        kept_rounded.append(study.decision.keep(rounded))
    wanted, chosen = study.decision.choose(kept_exact, kept_rounded)
    sums = sums or [(0, np.inf)]
    return Finding(
        inputs=len(kept_exact),
        pooled_snr=decibels(*np.sum(sums, axis=0)),
        worst_snr=min(decibels(*pair) for pair in sums),
        choices=wanted.size,
        differing=int(np.count_nonzero(wanted != chosen)),
    )


def run_study(name: str, count: int) -> Finding:
    study = STUDIES[name]
    rounded = Counted(RidgelineI16(study.path(), 1).net, min(count, PROFILED_RUNS))
    return replace(
        compare(study, count, Ridgeline(study.path(), 1).net, rounded),
        fixed_point_share=rounded.share("fixed_point_flops", "executed_flops"),
        recomputed_share=rounded.share("recomputed_flops", "fixed_point_flops"),
    )


def of_suite(
    name: str, unit: str, inputs: Callable[[int], Iterable[Tensors]], decision: Decision
) -> Study:
    model = MODELS_BY_NAME[name]
    path = partial(model_path, model)
    return Study(name, model.title, path, unit, inputs, decision, model.logits)


def classifier(name: str, statistics: tuple[tuple[float, ...], ...] = feeds.IMAGENET) -> Study:
    return of_suite(name, "crops", partial(feeds.images, statistics), largest("class"))


def decoder(name: str, title: str, files: Callable[[], list[Path]]) -> Study:
    inputs, decision = partial(feeds.prompts, files), largest("next token")
    return Study(
        name, title, lambda: files()[0], "passages", inputs, decision, True, from_empty_cache
    )


def ocr(stage: str, title: str, unit: str, decision: Decision) -> Study:
    path, inputs = partial(applications.ocr_model, stage), partial(feeds.signs, stage)
    return Study(f"rapidocr-{stage.lower()}", f"RapidOCR's {title}", path, unit, inputs, decision)


STUDIES = {
    study.name: study
    for study in [
        classifier("vit_base", feeds.HALVES),
        *map(
            classifier, ["convnext_tiny", "resnet50", "resnet18", "efficientnet_b0", "mobilenetv2"]
        ),
        of_suite("minilm", "passages", feeds.sentences, NEAREST),
        decoder("distilgpt2", "DistilGPT2", applications.DISTILGPT2),
        decoder("smollm2", "SmolLM2-135M", applications.SMOLLM2),
        of_suite("whisper_encoder", "windows", feeds.spectrograms, TRANSCRIPT),
        Study(
            "silero",
            "Silero VAD",
            applications.silero_model,
            "recordings",
            feeds.frames,
            above("speech in a frame", 0.5),
            run=frame_by_frame,
        ),
        ocr("Det", "detector", "photos", above("text at a pixel", 0.3)),
        ocr("Cls", "classifier", "batches", largest("way up")),
        ocr("Rec", "recogniser", "batches", largest("character")),
        Study(
            "magika",
            "Magika",
            applications.magika_model,
            "files",
            feeds.file_contents,
            largest("file type"),
        ),
        Study("piper", "Piper", lambda: samples.voice()[0], "sentences", feeds.phonemes, LENGTH),
    ]
}
