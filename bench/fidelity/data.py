"""Real photos, text and speech, from the Debian packages that the Makefile installs."""

import sysconfig
import wave
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, cycle, islice, zip_longest
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Item = TypeVar("Item")
Samples = NDArray[np.float32]

SHARE = Path("/usr/share")
OPENCV = "doc/opencv-doc/examples"
SIGNS = [f"{OPENCV}/text/scenetext0?.jpg", f"{OPENCV}/text/scenetext_segmented_word0?.jpg"]
# The packages' other pictures are drawings, or further views of the same scenes.
SCENES = [
    *SIGNS,
    "backgrounds/mate/nature/*.jpg",
    "backgrounds/*_by_Aitzol_Berasategi.jpg",
    *(
        f"backgrounds/{name}_*.jpg"
        for name in ("Bridge", "Dragonfly", "Picture", "Wine", "seeding")
    ),
    *(
        f"{OPENCV}/data/{name}.jpg"
        for names in (
            ("aero1", "aloeL", "apple", "baboon", "board", "building", "butterfly", "fruits"),
            ("home", "left", "left01", "leuvenA", "messi5", "orange", "squirrel_cls", "stuff"),
        )
        for name in names
    ),
]
CUT_OUTS = [
    f"tuxpaint/stamps/{folder}/**/*.png"
    for folder in ("animals", "food", "hobbies", "household", "plants", "space", "vehicles")
]
SPEAKERS = [
    "pocketsphinx/test/data/**/*.wav",
    *(f"asterisk/sounds/{language}_*/**/*.wav" for language in ("en", "es", "fr", "it", "ru")),
]
NOT_PHOTOS, NOT_SPEECH = ("cartoon", "mirror"), ("silence", "beep", "tone", "monkeys")

SIDE, LONGEST_SIDE = 224, 1024
RATE = 16000


def files(patterns: list[str], without: tuple[str, ...] = ()) -> list[Path]:
    found = []
    for pattern in patterns:
        if not (matches := sorted(SHARE.glob(pattern))):
            raise FileNotFoundError(f"there is no {SHARE / pattern}")
        found += [path for path in matches if not any(word in str(path) for word in without)]
    return shuffled(found)


def shuffled(items: list[Item]) -> list[Item]:
    return [items[index] for index in np.random.default_rng(0).permutation(len(items))]


def interleaved(groups: Iterable[list[Item]]) -> Iterator[Item]:
    return (item for item in chain.from_iterable(zip_longest(*groups)) if item is not None)


@cache
def photo(path: Path) -> Image.Image:
    """On white, where it is transparent."""
    with Image.open(path) as file:
        file.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        picture = file.convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")


def photo_files(count: int) -> list[Path]:
    """The original of each crop: by turns a scene, and an object cut out of a photo."""
    turns = zip(cycle(files(SCENES)), cycle(files(CUT_OUTS, NOT_PHOTOS)))
    return list(islice(chain.from_iterable(turns), count))


def crops(count: int) -> Iterator[Samples]:
    """[3, SIDE, SIDE] in [0, 1]: a half to the whole of each side of a photo, at random."""
    random = np.random.default_rng(0)
    for picture in map(photo, photo_files(count)):
        size = picture.size * random.uniform(0.5, 1, 2)
        corner = random.uniform(0, picture.size - size)
        crop = picture.resize((SIDE, SIDE), box=(*corner, *(corner + size)))
        yield np.asarray(crop, np.float32).transpose(2, 0, 1).copy() / np.float32(255)


def passages(count: int) -> list[str]:
    """Different English quotations and sayings, of eight words or more."""
    collections = files(["games/fortunes/*.u8"], without=("ascii-art", "translate-me"))
    entries = (entry for path in collections for entry in path.read_text("utf-8").split("\n%\n"))
    texts = {" ".join(words) for entry in entries if len(words := entry.split()) >= 8}
    return shuffled(sorted(texts))[:count]


def recording(path: Path) -> Samples:
    """Mono 16-bit sound, brought to RATE by padding its spectrum."""
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 2**15
        stretch = RATE // file.getframerate()
    return np.asarray(
        np.fft.irfft(np.fft.rfft(samples), len(samples) * stretch) * stretch, np.float32
    )


def recording_files(count: int) -> list[Path]:
    """Equally many of each speaker, as far as they last, with each speaker's together."""
    speakers = (files([pattern], NOT_SPEECH) for pattern in SPEAKERS)
    return sorted(islice(interleaved(speakers), count))


def installed_files(count: int) -> list[Path]:
    """Files of the installed Python packages, with as many suffixes among them as there are."""
    by_suffix = defaultdict(list)
    for path in shuffled(sorted(Path(sysconfig.get_path("purelib")).rglob("*.*"))):
        by_suffix[path.suffix].append(path)
    return list(islice(filter(Path.is_file, interleaved(by_suffix.values())), count))
