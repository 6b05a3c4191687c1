"""The questions whose answers are kept beside the model files of each format version.

Commit 4d5e9fd wrote those in `version-1/`. No file or answer is ever written again.
"""

import numpy as np


def pattern(kind, side=24):
    """Textures made of whole-number arithmetic, so that they are the same everywhere."""
    y, x = np.indices((side, side))
    return ((y * y * (3 + 40 * (kind % 2)) + x * (7 + kind) + x * y * kind) % 251).astype(np.uint8)


def bands(kind, count, side=24):
    return np.dstack([pattern(kind + 2 * band, side) for band in range(count)])


def with_hot_pixel(image):
    image = image.astype(np.uint16) * 4
    image[2, 3] = 60_000
    return image


_TABLE = pattern(9)[:, :3] / 7
_SIZES = [(6, 24), (7, 40), (8, 12)]

QUESTIONS = {
    **dict.fromkeys(["linear", "neighbors", "extended"], _TABLE),
    **dict.fromkeys(["neighbors-hellinger", "neighbors-chi-square", "linear-fisher"], _TABLE),
    "extended-repeats": pattern(9)[:, :2] // 60,
    **dict.fromkeys(["pixel-default", "pixel-features", "pixel-neighbors"], pattern(5, 12)),
    "pixel-colour": bands(5, 3, 12),
    "pixel-bands-first": np.moveaxis(bands(5, 6, 12), 2, 0).astype(np.int16) - 100,
    "pixel-float": pattern(5, 12) / np.float32(251),
    "pixel-integer-levels": pattern(5, 12).astype(np.int16) // 16 - 5,
    "pixel-offsets-apart": with_hot_pixel(pattern(5, 12)),
    "pixel-hellinger": pattern(5, 12),
    "command-bands": bands(5, 4, 12)[:, :, [2, 0]],
    "command-colours": bands(5, 3, 12),
    "command-folder": [bands(kind, 4)[:, :, [1, 3]] for kind in (6, 7)],
    **{name: [pattern(6), pattern(7)] for name in ("texture-default", "texture-features")},
    "texture-colour": [bands(kind, 3, 10) for kind in (6, 7)],
    "texture-float": [pattern(kind, 10) / 251 for kind in (6, 7)],
    "texture-integer-levels": [pattern(*size) // 16 for size in _SIZES],
    "texture-offsets-apart": [with_hot_pixel(pattern(*size)) for size in _SIZES],
    "texture-hellinger": [pattern(*size) for size in _SIZES],
    "feature-run-difference": [pattern(*size) / 3 for size in _SIZES],
    "feature-colour": [bands(kind, 3).astype(np.uint16) for kind in (6, 7)],
}


def answers(model, asked):
    """What each of the model's methods gives, by name."""
    methods = ["predict", "predict_proba"] if hasattr(model, "predict") else ["transform"]
    found = {name: getattr(model, name)(asked) for name in methods if hasattr(model, name)}
    if hasattr(model, "most_similar"):
        found["similar"], found["distances"] = model.most_similar(asked, 3)
        found["novelty"] = model.novelty(asked)
    return found
