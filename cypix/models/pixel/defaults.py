"""How `PixelClassifier()` chooses features, rule and smoothing: see docs/segmentation.md."""

from typing import Any, NamedTuple

import numpy as np

from cypix._core.image import around
from cypix._core.threads import stage
from cypix._core.tiles import sharing_validity
from cypix._core.types import Array, Progress
from cypix.classifiers.linear import LinearDiscriminant
from cypix.features._bank import Bank
from cypix.features._feature import Feature
from cypix.features.filters.neighbors import BoxMeans
from cypix.features.filters.scales import Derivatives, GrayLevels
from cypix.models.pixel.examples import Examples, Sample
from cypix.models.pixel.holdout import Holdout, confusion, mean_overlap, spatial_folds
from cypix.models.pixel.labels import labelled
from cypix.models.pixel.prediction import Predictor

WINDOWS = ((1, 3), (3, 7), (5, 15), (11, 31), (21, 63))  # (inner, outer)
SHRINKAGES = (0.03, 0.1, 0.3, 0.6)
GAINS = (1.6, 1.25)

_TABLE_CELLS = 2**22
_FLAWLESS = 0.002
_PATCHES = 24


class Choice(NamedTuple):
    """What was chosen, and the table that it was chosen on."""

    bank: Bank
    rule: LinearDiscriminant
    smoothing: int
    values: Array
    sample: Sample


class _Trial(NamedTuple):
    """One set of features, cross-validated."""

    bank: Bank
    values: Array
    holdout: Holdout
    scores: Array
    window: int

    @property
    def error(self) -> float:
        return self.holdout.error(self.scores)


def candidates(inner: int, outer: int, bands: int) -> list[Feature]:
    """Features for one pair of windows. More bands get fewer each, to keep the table narrow."""
    means = BoxMeans((inner, outer))
    if bands > 16:
        return [means]
    if bands > 4:
        return [Derivatives(outer, scales=3, oriented=0), GrayLevels(outer, scales=1), means]
    texture = [Derivatives(side, oriented=2 if bands == 1 else 1) for side in (inner, outer)]
    return [*texture, GrayLevels(inner), GrayLevels(outer), *[means] * (bands > 1)]


class Search:
    """The search over one set of examples."""

    def __init__(self, examples: Examples, sample: Sample):
        self.examples = examples
        self.bands = len(examples.images[0].bands)
        self.count = len(examples.classes)
        # Bin edges do not depend on the window, so they are settled once.
        self.settled = examples.settle(candidates(*WINDOWS[0], self.bands), sample)
        self.sparsity = 1 - examples.counts.sum() / examples.pixels
        if self.sparsity > 0.5:  # the pixels of a stroke share most of their windows
            sample = sample.spread(3, least=400)
        self.sample = sample.thinned(max(_TABLE_CELLS // self.settled.width() // self.count, 200))
        self.folds = spatial_folds(self.sample)
        self.too_few = np.bincount(self.sample.classes).min() < 40  # to trust held-out pixels
        self.separation = _separation(self.sample, max(examples.images[0].shape))
        self.shrinkage = 0.3 if self.sparsity > 0.5 else 0.1  # unless another is clearly better

    def choose(self, progress: Progress = None) -> Choice:
        """Try ever wider windows, then tune the best."""
        steps = len(WINDOWS) + 1
        best = self._try(WINDOWS[0], True, stage(progress, 0, 1 / steps))
        brightness = self.bands > 1 or self._needs_brightness(best)
        if not brightness:
            best = self._try(WINDOWS[0], False, None)
        easy = best.error < _FLAWLESS
        for i, windows in enumerate(() if easy else WINDOWS[1:], 1):
            # Strokes flatter a window, as their held-out parts are so near: go one wider if safe.
            bonus = best.error < 0.01
            if bonus and not (self.sparsity > 0.5 and windows[1] <= self.separation / 4):
                break
            trial = self._try(windows, brightness, stage(progress, i / steps, (i + 1) / steps))
            if self._loss(trial) < self._loss(best) or (bonus and trial.error <= best.error):
                best = trial
            elif best.window < WINDOWS[i - 1][1]:
                break
            if bonus:
                break
        best = self._relit(best)
        rule = self._tuned(best)
        smoothing = self._smoothing(best, rule, widest=3 if easy else 2 * best.window + 1)
        if progress:
            progress(1.0)
        return Choice(best.bank, rule, smoothing, best.values, self.sample)

    def _try(self, windows: tuple[int, int], brightness: bool, progress: Progress) -> _Trial:
        features, settled = candidates(*windows, self.bands), self.settled
        kept = [i for i, f in enumerate(features) if brightness or isinstance(f, Derivatives)]
        learned = [[band[i] for i in kept] for band in settled.learned]
        bank = Bank(
            [features[i] for i in kept], learned, settled.channel_axis, settled.pixel_type, True
        )
        values, _ = self.examples.describe(bank, self.sample, progress)
        holdout = Holdout(values, self.sample.classes, self.folds)
        return _Trial(bank, values, holdout, holdout.scores(self.shrinkage), windows[1])

    def _relit(self, trial: _Trial) -> _Trial:
        """Also learn from dimmer and brighter copies, as far as held-out pixels bear it."""
        bearable = trial.error + min(0.01, 0.05 / self.count)
        for gain in () if self.too_few else GAINS:
            values = np.empty_like(trial.values)
            for half, each in (np.s_[::2], 1 / gain), (np.s_[1::2], gain):
                values[half] = self.examples.relit(trial.bank, self.sample.where(half), each)
            holdout = trial.holdout.also_trained_on(values)
            relit = trial._replace(holdout=holdout, scores=holdout.scores(self.shrinkage))
            if relit.error <= bearable:
                return relit
        return trial

    def _loss(self, trial: _Trial) -> float:
        """The held-out error, and what the window would blur of borders that nobody labelled."""
        return trial.error + 0.1 * self.sparsity * min(trial.window / self.separation, 1)

    def _needs_brightness(self, finest: _Trial) -> bool:
        """Brightness drifts with the lighting, so it is used only if it is needed or proven."""
        if self.too_few:
            return True
        parts = zip(finest.bank.features, finest.bank, strict=True)
        spans = [span for feature, (_, _, span) in parts if isinstance(feature, Derivatives)]
        scores = finest.holdout.scores(self.shrinkage, np.r_[tuple(spans)])
        shares = finest.holdout.confusion(scores)
        swapped, kept = shares + shares.T, shares.diagonal() + shares.diagonal()[:, None]
        np.fill_diagonal(swapped, 0)
        if (swapped >= 0.4 * (swapped + kept)).any():
            return True  # texture tells some two classes apart hardly better than chance
        # Only several images can show that brightness carries over to others.
        demanded = 0.95 if len(self.examples.images) > 1 else 0.3
        return finest.error < demanded * finest.holdout.error(scores)

    def _tuned(self, trial: _Trial) -> LinearDiscriminant:
        """The discriminant, with shrinkage, temperature and priors from held-out scores."""
        holdout, shrinkage, scores = trial.holdout, self.shrinkage, trial.scores
        for other in sorted({*SHRINKAGES} - {shrinkage}) if trial.error > _FLAWLESS else ():
            if holdout.error(rival := holdout.scores(other)) < holdout.error(scores) - _FLAWLESS:
                shrinkage, scores = other, rival
        counts = self.examples.counts
        temperature = holdout.temperature(scores)
        # Where pixels are unlabelled, the length of a stroke says nothing of its class's area.
        shares = (1 - self.sparsity) * counts / counts.sum() + self.sparsity / self.count
        logs = np.log(shares / shares.max())
        tilts = [tilt * temperature * logs for tilt in (0, 0.25, 0.5, 0.75, 1, 1.5, 2)]
        overlaps = [mean_overlap(holdout.confusion(scores + t) * shares[:, None]) for t in tilts]
        # Lean toward the common classes no more than is needed: shares change between images.
        tilt = next(t for t, o in zip(tilts, overlaps, strict=True) if o >= max(overlaps) - 0.01)
        priors = np.exp(np.maximum(tilt, -700))
        rule = LinearDiscriminant(shrinkage=shrinkage, priors=(priors / priors.sum()).tolist())
        rule._fit_moments(self.examples.classes, holdout.moments())
        rule.temperature_ = temperature
        return rule

    def _smoothing(self, trial: _Trial, rule: LinearDiscriminant, widest: int) -> int:
        """The smoothing that best keeps the labels of patches; for strokes, the widest such."""
        window = trial.window
        if self.sparsity > 0.5:
            widest = min(widest, max(int(self.separation / 4), window // 2 | 1))
        sides = sorted(
            {
                s
                for s in (1, window // 4 | 1, window // 2 | 1, window, 2 * window + 1)
                if s <= widest
            }
        )
        predictor = Predictor(
            trial.bank, rule, self.examples.classes, trial.values.mean(axis=0), sides[-1]
        )
        halo = predictor.cost(labels=True).halo
        matrices: Any = np.zeros((len(sides), self.count, self.count))
        patches = self.sample.thinned(max(_PATCHES // self.count, 1)).places[:_PATCHES]
        for image, *centre in patches.tolist():
            labels, bands = self.examples.labels[image], self.examples.images[image].bands
            core = around(tuple(slice(at, at + 1) for at in centre), (24, 24), labels.shape)
            tiles = sharing_validity([band.read(core, halo) for band in bands])
            rows, columns, truth = labelled(
                self.examples.classes, labels.read(core, halo), tiles[0].valid
            )
            for matrix, votes in zip(matrices, predictor.votes(tiles, sides), strict=True):
                matrix += confusion(truth, votes[rows, columns].argmax(axis=1), self.count)
        overlaps = np.array([mean_overlap(matrix) for matrix in matrices])
        return sides[np.flatnonzero(overlaps >= overlaps.max() - 0.01 * self.sparsity)[-1]]


def _separation(sample: Sample, apart: int) -> float:
    """How far a typical pixel is from another class, in the class where that is least.

    Pixels of different images count as `apart`.
    """
    distances = []
    for k in np.unique(sample.classes):
        own, others = sample.places[sample.classes == k][:40], sample.places[sample.classes != k]
        nearest = [
            np.hypot(*(others[others[:, 0] == place[0], 1:] - place[1:]).T).min(initial=apart)
            for place in own
        ]
        distances.append(np.median(nearest))
    return float(min(distances))
