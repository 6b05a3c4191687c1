"""Co-occurrence features of every window of a tile, from box sums and running counts."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cypix._core.image import Tile
from cypix._core.levels import Levels
from cypix._core.measure import Measure, Planes
from cypix._core.survey import Purpose
from cypix._core.threads import checkpoint
from cypix._core.tiles import Cost
from cypix._core.types import Array
from cypix.features.glcm.definitions import KEYS, NAMES, Settings
from cypix.features.glcm.sums import COUNTED, FIELD_BITS, SUMS, pack
from cypix.features.glcm.walk import MOST_DENSE_BINS, Pair, box_of, cell_count, walk
from cypix_ext.glcm import windows as kernels

# A window's area within the image, times the offsets that fit in it.
MAX_PAIRS = 2**26
MAX_MERGED_PAIRS = 2**24

_MOST_PAIRS_IN_LANES = 255
_MOST_CELLS_IN_LANES = 2**15 + 2**11  # of all matrices
_TABLE_SLICE = 2**22


class WindowFeatures(Measure):
    """The co-occurrence features of the window around each pixel."""

    dtype = np.float32

    def __init__(self, settings: Settings, levels: Levels, window: Any, purpose: Purpose):
        self.settings, self.columns, self.window = settings, settings.columns, window
        step: Any = purpose.step or (1, 1)
        self.windows = Windows(settings, levels, window, step, purpose.shape or window)

    def cost(self) -> Cost:
        return self.windows.cost()

    def of_windows(self, tile: Tile, out: Planes) -> None:
        if self.settings.combine:
            self.windows.fill(tile, list(out))
            return
        shape = (len(self.settings.names), len(self.settings.offsets), *tile.shape)
        self.windows.fill(tile, list(values := np.empty(shape, np.float32)))
        for plane, own in zip(out, values.reshape(-1, *tile.shape), strict=True):
            plane[...] = own


class Windows:
    """The features of the windows of one band, whose shape is at most `shape`."""

    def __init__(
        self, settings: Settings, levels: Levels, window: Pair, step: Pair, shape: Sequence[int]
    ):
        self.settings, self.levels, self.step = settings, levels, step
        # The smallest window that sees the same pixels.
        self.window = min(window[0], 2 * shape[0] - 1), min(window[1], 2 * shape[1] - 1)
        self._check_size()
        # Precision follows the window as given, so that cropping an image changes no bits.
        most = min(self._most_pairs(window), MAX_MERGED_PAIRS)
        self.packing = pack(settings.names, settings.symmetric, levels.bins, most)
        counted = self.packing.counted
        self.in_lanes = [name for name in counted if self._fits_in_lanes(COUNTED[name])]
        self.walked = [name for name in counted if name not in self.in_lanes]
        wanted = [self._most_counted(COUNTED[name]) for name in counted if name.endswith("logs")]
        self.highest_log = max(wanted, default=1)

    def _check_size(self) -> None:
        fitting = sum(all(box_of(self.window, offset)) for offset in self.settings.offsets)
        merged = self.settings.combine == "merge"
        if fitting * math.prod(self.window) > (most := MAX_MERGED_PAIRS if merged else MAX_PAIRS):
            raise ValueError(
                f"the window's area times the number of offsets must be at most {most}"
                f"{' when they are merged' * merged}: give a smaller window or fewer offsets"
            )

    def _most_pairs(self, window: Pair) -> int:
        """The most pairs that one matrix can hold, and at least 1."""
        groups = self.settings.groups
        return max(1, *(sum(math.prod(box_of(window, o)) for o in group) for group in groups))

    def _keys_counted(self, key: str) -> tuple[str, ...]:
        """A symmetric matrix's margin counts both ends of each pair."""
        return ("first", "second") if self.settings.symmetric and key == "first" else (key,)

    def _most_counted(self, key: str) -> int:
        return len(self._keys_counted(key)) * self._most_pairs(self.window)

    def _fits_in_lanes(self, key: str) -> bool:
        cells = cell_count(key, self.levels.bins, self.settings.symmetric)
        return (
            self._most_counted(key) <= _MOST_PAIRS_IN_LANES
            and cells * len(self.settings.groups) <= _MOST_CELLS_IN_LANES
            and self.step == (1, 1)
            and not (key == "cell" and "peak" in self.packing.counted)
        )

    @cached_property
    def n_log_n(self) -> Array:
        """n log2 n in fixed point, for every count that an entropy can meet."""
        table = np.empty(self.highest_log + 1, np.uint64)
        for start in range(0, len(table), _TABLE_SLICE):
            checkpoint()
            kernels.n_log_n(start, self.packing.log_scale, table[start : start + _TABLE_SLICE])
        return table

    def cost(self) -> Cost:
        """The halo, and the memory and time of a result pixel."""
        window, step, spread = self.window, self.step, math.prod(self.step)
        offsets, matrices = len(self.settings.offsets), len(self.settings.groups)
        walks = len({COUNTED[name] for name in self.walked})
        hashing = self.levels.bins > MOST_DENSE_BINS
        numbering = (48 if hashing else 8) * offsets // matrices if walks else 0
        moved = 2 * min(step[0], window[0]) * window[1] * (3 if hashing else 1)
        scanned = 4 * len(self.packing.keys) + window[1] * len(self.in_lanes)
        return Cost(
            (window[0] // 2, window[1] // 2),
            8 + numbering + 8 * len(self.walked) * matrices / spread,
            offsets * (2 * len(self.settings.names) + scanned * spread + walks * moved),
        )

    def fill(self, tile: Tile, out: Sequence[Array]) -> None:
        """Write each feature to its array of `out`, with an offset axis if they are kept apart."""
        settings, packing = self.settings, self.packing
        scan = kernels.Scan()
        scan.levels = padded = self._padded(tile)
        scan.bins, scan.symmetric = self.levels.bins, settings.symmetric
        scan.origin = self.levels.origin
        scan.height, scan.width, scan.step_y, scan.step_x = *self.window, *self.step
        scan.offsets = offsets = np.array(settings.groups, np.intp)
        scan.features = np.array([NAMES.index(name) for name in settings.names], np.intp)

        boxed = 2 * len(packing.keys)
        word_of = {name: word for word, name in enumerate(self.in_lanes + self.walked, boxed)}
        counted = [(SUMS.index(name), word, 0, FIELD_BITS, 0) for name, word in word_of.items()]
        scan.fields, scan.wide = np.array(packing.fields + counted, np.intp), packing.wide
        scan.small = packing.small
        scan.terms, scan.keys = packing.terms, packing.keys
        scan.n_log_n, scan.log_unit = self.n_log_n, 1 / packing.log_scale
        scan.tallies, cells = self._tallies(word_of)
        gains = np.diff(self.n_log_n[: 1 + (_MOST_PAIRS_IN_LANES if self.in_lanes else 1)])
        scan.changes = gains[:, None] - gains
        scan.given = self._walk(padded, tile.shape)

        # A strip is narrow enough for the cache, and wide enough to repay its halo.
        strip = kernels.WINDOWS_IN_LANES * (1 if self.in_lanes else -(-self.window[1] // 16))
        strip = min(strip, tile.shape[1] + -tile.shape[1] % kernels.WINDOWS_AT_ONCE)
        span = (min(strip, tile.shape[1]) - 1) * self.step[1] + self.window[1]
        scan.words = np.empty((len(offsets), boxed + len(word_of), strip), np.uint64)
        scan.columns = np.empty((*offsets.shape[:2], boxed // 2, 2 * span), np.uint64)
        scan.before, scan.numbers = (
            np.empty((span + 1, 2), np.uint64),
            np.empty((2, span), np.uint32),
        )
        scan.counters = np.empty((len(offsets), cells, kernels.COUNTERS_A_CELL), np.uint8)
        scan.run([each[None] if settings.combine else each for each in out], checkpoint)

    def _padded(self, tile: Tile) -> Array:
        """The levels under all the windows, with -1 where a pixel is invalid or absent."""
        halo = [side // 2 for side in self.window]
        pixels, valid, core, _ = tile.cropped(*halo)
        sides = zip(tile.shape, self.step, self.window, strict=True)
        padded = np.full([(count - 1) * step + side for count, step, side in sides], -1, np.int32)
        inside = padded[halo[0] - core[0].start :, halo[1] - core[1].start :]
        box = tuple(slice(0, min(both)) for both in zip(inside.shape, pixels.shape, strict=True))
        inside[box] = self.levels.of(pixels[box])
        if valid is not None:
            inside[box] |= valid[box].view(np.int8) - 1
        return padded

    def _tallies(self, word_of: dict[str, int]) -> tuple[Array, int]:
        """What the scan is to count in lanes, and in how many cells."""
        rows, cells = [], 1
        for key in dict.fromkeys(COUNTED[name] for name in self.in_lanes):
            logs = word_of.get(f"{key}_logs", -1)
            squares = word_of.get("squares", -1) if key == "cell" else -1
            rows += [(KEYS.index(end), cells, logs, squares) for end in self._keys_counted(key)]
            cells += cell_count(key, self.levels.bins, self.settings.symmetric)
        return np.array(rows, np.intp).reshape(-1, 4), cells

    def _walk(self, padded: Array, shape: tuple[int, ...]) -> Array:
        """The words that the scan cannot make itself, by (matrix, word, row, column)."""
        bins, symmetric, groups = self.levels.bins, self.settings.symmetric, self.settings.groups
        words = np.empty((len(groups), len(self.walked), *shape), np.uint64)
        for key in {COUNTED[name] for name in self.walked}:
            for group, planes in zip(groups, words, strict=True):
                out = {n: p for n, p in zip(self.walked, planes, strict=True) if COUNTED[n] == key}
                walk(padded, bins, symmetric, group, self.window, self.step, key, self.n_log_n, out)
        return words
