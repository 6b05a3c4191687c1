"""Co-occurrence maps beside ITK, OpenCV, flash-radiomics and any other peers that are installed."""

import logging
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from os import environ
from pathlib import Path

import numpy as np
from harness import Row, best_time, data_folder, in_turns, photographs, two_workers

import cypix
import cypix_ext

OFFSETS = [(0, 1), (-1, 1), (-1, 0), (-1, -1)]
ONE_THREAD = {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1", "OMP_NUM_THREADS": "1"}


def per_pixel(call: Callable[[np.ndarray], object], image: np.ndarray) -> float:
    return best_time(partial(call, image)) / image.size


def ours(image: np.ndarray, *arguments: object, **settings: object) -> Callable[[], object]:
    return partial(cypix.glcm_map, image, *arguments, **settings)


def itk_time(window: int, bins: int) -> float:
    with warnings.catch_warnings(action="ignore"):  # SWIG's, on import
        import itk

        itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(1)
        # Naming the types spares loading every module of ITK.
        image_type, maps_type = itk.Image[itk.SS, 2], itk.VectorImage[itk.F, 2]
        kind = itk.CoocurrenceTextureFeaturesImageFilter[image_type, maps_type]

    def maps(image: np.ndarray) -> None:
        kind.New(
            Input=itk.PyBuffer[image_type].GetImageViewFromArray(image),
            NumberOfBinsPerAxis=bins,
            HistogramMinimum=0,
            HistogramMaximum=256,
            NeighborhoodRadius=window // 2,
        ).Update()

    return per_pixel(maps, photographs(256).astype(np.int16))


def opencv_time(window: int, bins: int) -> float:
    import cv2

    cv2.setNumThreads(1)

    def maps(levels: np.ndarray) -> np.ndarray:
        contrast, homogeneity, energy, entropy, mean, square, product = sums = np.zeros(
            (7, *levels.shape), np.float32
        )
        others = [np.roll(levels, offset, (0, 1)) for offset in OFFSETS]
        cells = [np.minimum(levels, other) * bins + np.maximum(levels, other) for other in others]
        for i, j in zip(*np.triu_indices(bins), strict=True):
            hits = sum((each == i * bins + j).view(np.uint8) for each in cells)
            p = cv2.boxFilter(hits, cv2.CV_32F, (window, window)) / 4
            entry = p if i == j else p / 2
            energy += p * entry
            entropy -= p * cv2.log(entry + 1e-12)
            for total, weight in (
                (contrast, (i - j) ** 2),
                (homogeneity, 1 / (1 + j - i)),
                (mean, (i + j) / 2),
                (square, (i * i + j * j) / 2),
                (product, i * j),
            ):
                cv2.scaleAdd(p, float(weight), total, total)
        return sums

    return per_pixel(maps, cypix.quantize(photographs(256), bins).astype(np.int16))


def box_filters(image: np.ndarray, window: int, name: str) -> Callable[[], np.ndarray]:
    """The mean of one term at 32 bins, from a box filter for each of the three shapes of box.

    It keeps its buffers, and holds the terms in the narrowest type that has room for them.
    """
    import cv2

    cv2.setNumThreads(1)
    d = np.arange(256)
    table = {"contrast": (d**2).astype(np.uint16), "homogeneity": 1 / (1 + d.astype(np.float32))}
    terms = np.zeros((2, *image.shape), table[name].dtype if name in table else np.uint8)
    levels, keys = np.zeros((2, *image.shape), np.uint8)
    box, out = np.zeros((2, *image.shape), np.float32)
    centre, share = (window // 2, window // 2), 1 / 8 if name == "mean" else 1 / 4

    def find_terms(first: np.ndarray, second: np.ndarray, found: np.ndarray) -> None:
        within = np.s_[: first.shape[0], : first.shape[1]]
        key = (keys if name in table else found)[within]
        (cv2.add if name == "mean" else cv2.absdiff)(first, second, key)
        if name in table:
            cv2.LUT(key, table[name], found[within])

    def run() -> np.ndarray:
        np.right_shift(image, 3, out=levels)
        find_terms(levels[:, 1:], levels[:, :-1], terms[0])
        cv2.boxFilter(terms[0], cv2.CV_32F, (window - 1, window), out, centre)
        find_terms(levels[1:], levels[:-1], terms[0])
        cv2.boxFilter(terms[0], cv2.CV_32F, (window, window - 1), box, centre)
        cv2.add(out, box, out)
        find_terms(levels[1:, 1:], levels[:-1, :-1], terms[0])
        find_terms(levels[1:, :-1], levels[:-1, 1:], terms[1])
        cv2.add(terms[0], terms[1], terms[0])
        cv2.boxFilter(terms[0], cv2.CV_32F, (window - 1, window - 1), box, centre)
        return cv2.addWeighted(out, share, box, share, 0, out)

    return run


def one_term_rows(image: np.ndarray) -> Iterator[Row]:
    for name in ("contrast", "homogeneity", "dissimilarity", "mean"):
        for window in (7, 31):
            calls = ours(image, window, name), box_filters(image, window, name)
            inside = np.s_[window:-window, window:-window]
            np.testing.assert_allclose(calls[0]()[name][inside], calls[1]()[inside], 1e-5, 1e-6)
            times = in_turns(*calls, per=image.size)
            job, note = f"GLCM map, {name}, {window}x{window}", "the same values, but for the edges"
            yield Row(
                job,
                "OpenCV box filters",
                *times,
                target=2,
                note=note,
                headline=(name, window) == ("contrast", 7),
            )


def volume_row() -> Row:
    import flash_radiomics
    import SimpleITK as sitk

    volume = np.load(data_folder() / "radiomics" / "lung_ct.npz")["image"][
        5:21, 20:68, 20:68
    ].copy()
    inside = np.ones(volume.shape, bool)
    inside[0, 0, 0] = False  # flash-radiomics refuses a mask without background
    logging.disable(logging.WARNING)  # it logs each call
    extractor = flash_radiomics.RadiomicsFeatureExtractor(
        backend="cpu", num_threads=1, additionalInfo=False, binCount=32, kernelRadius=2
    )
    extractor.disableAllFeatures()
    five = ["Contrast", "Id", "JointEnergy", "Correlation", "JointEntropy"]
    extractor.enableFeaturesByName(glcm=five)
    case = sitk.GetImageFromArray(volume), sitk.GetImageFromArray(inside.astype(np.uint8))

    def peer() -> object:  # without the HDF5 file that `execute` writes
        prepared = extractor.preprocess_case(*case, spatialMode=True)
        return extractor.extract_from_preprocessed(prepared)

    limits = volume.min(), volume.max()
    calls = ours(volume, 5, limits=limits, mask=inside, volume=True), peer
    times = [best_time(call, 0.3) / volume.size for call in calls]
    return Row(
        "GLCM map, 5 features, 5x5x5, 32 bins",
        "flash-radiomics",
        *times,
        "ns/voxel",
        50,
        headline=True,
    )


def xarray_spatial_time(window: int, bins: int) -> float:
    import xarray
    from xrspatial import glcm_texture

    metrics = ["contrast", "homogeneity", "energy", "correlation", "entropy"]
    return per_pixel(
        lambda each: glcm_texture(xarray.DataArray(each), metrics, window, bins),
        photographs(128).astype(np.float64),
    )


def program_time(command: Callable[[Path], str], bins: int) -> float:
    """A program's time a pixel, less what it takes to start: its time on a tiny image."""
    import tifffile

    def seconds(side: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            tifffile.imwrite(
                path := Path(folder, "in.tif"), cypix.quantize(photographs(side), bins)
            )
            options = {"cwd": folder, "env": environ | ONE_THREAD, "capture_output": True}
            return best_time(
                lambda: subprocess.run(command(path), shell=True, check=True, **options), 0
            )

    return (seconds(384) - seconds(32)) / (384**2 - 32**2)


def orfeo_time(window: int, bins: int) -> float:
    def command(path: Path) -> str:
        return " && ".join(
            f"otbcli_HaralickTextureExtraction -in {path.name} -out out.tif -texture simple "
            f"-parameters.xrad {window // 2} -parameters.yrad {window // 2} -parameters.xoff {x} "
            f"-parameters.yoff {y} -parameters.min 0 -parameters.max {bins - 1} "
            f"-parameters.nbbin {bins}"
            for y, x in OFFSETS
        )

    return program_time(command, bins)


def grass_time(window: int, bins: int) -> float:
    def command(path: Path) -> str:
        return (
            f"grass --tmp-location XY --exec sh -c 'r.in.gdal -o input={path.name} output=image && "
            f"g.region raster=image && "
            f"r.texture input=image output=texture size={window} method=contrast,idm,asm,corr,entr'"
        )

    return program_time(command, bins)


# Name, whether it is present, its time, and how its result differs.
PEERS = [
    (
        "ITK",
        find_spec("itk"),
        itk_time,
        "ITK pools the directions and gives 8 features; its correlation is scaled differently",
    ),
    (
        "OpenCV box filter per cell",
        find_spec("cv2"),
        opencv_time,
        "pools the directions, and counts pairs that leave the window",
    ),
    (
        "xarray-spatial",
        find_spec("xrspatial") and find_spec("xrspatial.glcm"),
        xarray_spatial_time,
        "not symmetric, and counts pairs that leave the window; idm for homogeneity; nats",
    ),
    (
        "Orfeo Toolbox",
        shutil.which("otbcli_HaralickTextureExtraction"),
        orfeo_time,
        "a run a direction, each of 8 features; its correlation is scaled differently",
    ),
    ("GRASS r.texture", shutil.which("grass"), grass_time, "idm in place of homogeneity"),
]


def rows() -> Iterator[Row]:
    image = photographs(1024)
    wide = cypix_ext.INSTRUCTION_SET == "avx512"
    for window, bins, target in ((7, 16, 160 if wide else 110), (15, 32, 350 if wide else 260)):
        job = f"GLCM map, 5 features, {window}x{window}, {bins} bins"
        time = best_time(ours(image, window, bins=bins), 2) / image.size
        for name, present, peer_time, note in PEERS:
            if present and (name == "ITK" or window == 7):
                aim = target if name == "ITK" else None
                yield Row(
                    job,
                    name,
                    time,
                    peer_time(window, bins),
                    target=aim,
                    note=note,
                    headline=bool(aim),
                )
    if find_spec("cv2"):
        yield from one_term_rows(image)
    if find_spec("flash_radiomics"):
        yield volume_row()
    function = partial(cypix.glcm_map, window=7, bins=16)
    yield two_workers("GLCM map, 7x7, 2048x2048", function, photographs(2048))
