"""The radiomics table and its maps, against pyradiomics and flash-radiomics."""

import logging
import re
from collections.abc import Callable, Iterator
from functools import partial

import flash_radiomics
import numpy as np
import SimpleITK as sitk
from harness import Row, best_time, data_folder, photographs
from radiomics import featureextractor

import cypix
from cypix import features

CLASSES = ("firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm")
MAP_TARGETS = {"firstorder": 10, "glrlm": 10, "gldm": 10, "glszm": 5, "ngtdm": 5}


def as_itk(image: np.ndarray, mask: np.ndarray) -> tuple[sitk.Image, sitk.Image]:
    return sitk.GetImageFromArray(image), sitk.GetImageFromArray(mask.astype(np.uint8))


def pyradiomics(image: np.ndarray, mask: np.ndarray, **settings: object) -> Callable[[], dict]:
    """Only the feature classes: none of the extractor's checks, cropping or provenance."""
    extractor = featureextractor.RadiomicsFeatureExtractor(additionalInfo=False)
    extractor.disableAllFeatures()
    for name in CLASSES:
        extractor.enableFeatureClassByName(name)
    return partial(extractor.computeFeatures, *as_itk(image, mask), "original", **settings)


def flash(
    image: np.ndarray, mask: np.ndarray, classes=CLASSES, maps: bool = False, **settings: object
) -> Callable[[], dict]:
    """pyradiomics's features only, and without the HDF5 file that `execute` writes."""
    extractor = flash_radiomics.RadiomicsFeatureExtractor(
        backend="cpu", num_threads=1, additionalInfo=False, **settings
    )
    extractor.disableAllFeatures()
    known = featureextractor.getFeatureClasses()
    extractor.enableFeaturesByName(
        **{
            name: [each for each, old in known[name].getFeatureNames().items() if not old]
            for name in classes
        }
    )
    pair = as_itk(image, mask)
    return lambda: extractor.extract_from_preprocessed(
        extractor.preprocess_case(*pair, spatialMode=maps)
    )


def faster_peer(image: np.ndarray, mask: np.ndarray, width: float) -> tuple[float, str]:
    """The time of the whole table, and who took it."""
    peers = {"pyradiomics": pyradiomics, "flash-radiomics": flash}
    return min(
        (best_time(peer(image, mask, binWidth=width), 0.1), name) for name, peer in peers.items()
    )


def check_agreement(table: dict[str, np.ndarray], theirs: dict[str, float]) -> None:
    """Both must have done the same job."""
    for name, value in theirs.items():
        _, family, feature = name.split("_")
        if family != "glcm" and feature not in ("Kurtosis", "TotalEnergy"):
            column = family + re.sub("([A-Z]|^[0-9])", r"_\1", feature).lower()
            np.testing.assert_allclose(table[column][0], value, rtol=1e-9, err_msg=name)


def rows() -> Iterator[Row]:
    logging.disable(logging.WARNING)  # both peers log each call
    scan = np.load(data_folder() / "radiomics" / "lung_ct.npz")
    ct, tumour = scan["image"], scan["mask"]
    ours = partial(cypix.measure, ct, features.radiomics(bin_width=25), labels=tumour, volume=True)
    check_agreement(ours(), pyradiomics(ct, tumour, binWidth=25)())
    peer, name = faster_peer(ct, tumour, 25)
    times = best_time(ours) / 1e6, peer / 1e6
    yield Row("Radiomics table of a lung tumour", name, *times, "ms", 10, headline=True)

    image = photographs(2048)
    labels = np.arange(1, 4097).reshape(64, 64).repeat(32, axis=0).repeat(32, axis=1)
    ours = partial(cypix.measure, image, features.radiomics(bin_width=8), labels=labels)
    # pyradiomics's bin edges overflow in uint8.
    patches = [image[at : at + 32, at : at + 32].astype(np.int16) for at in range(128, 1024, 256)]
    times, names = zip(*(faster_peer(each, np.ones((32, 32)), 8) for each in patches), strict=True)
    yield Row(
        "Radiomics table of 4,096 regions of 32x32",
        f"{names[0]}, in a loop",
        best_time(ours) / 4096e3,
        np.mean(times) / 1e3,
        "µs/region",
        target=50,
        note="the peer is timed on four regions, already cut out",
        headline=True,
    )

    box = ct[5:21, 20:68, 20:68].copy()
    inside = np.ones(box.shape, bool)
    for family, target in MAP_TARGETS.items():
        chosen = features.named(family, window=5, bins=32, limits="region")
        ours = partial(cypix.measure_map, box, chosen, volume=True)
        peer = flash(box, inside, [family], maps=True, binCount=32, kernelRadius=2)
        job = f"{type(chosen[0]).__name__} maps, 5x5x5, 32 bins"
        each = [best_time(call, 0.3) / box.size for call in (ours, peer)]
        yield Row(job, "flash-radiomics", *each, "ns/voxel", target, headline=family == "glrlm")
