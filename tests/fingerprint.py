"""Print a digest of every measure and prediction on seeded inputs: python tests/fingerprint.py

Two installations that print the same lines computed the same bits. Images have every width up to
two vectors, to reach each loop's tail. Only cypix and what it requires are needed.
"""

import functools
import hashlib

import numpy as np

import cypix
from cypix import features as f

WIDTHS = range(1, 67)
WINDOW_FEATURES = [name for name in cypix.glcm_matrix_features(np.eye(2), "all") if name != "mcc"]


def picture(rows, columns, kind="u1"):
    """Three textures side by side, made with integers, which every platform draws alike."""
    noise = np.random.default_rng(columns).integers(0, 2**16, (rows + 2, columns + 2))
    textures = [noise[2:, 2:], (noise[2:, 2:] + noise[:-2, 2:]) // 2, noise[2:, :-2] & 0xC000]
    values = np.choose(thirds((rows, columns)), textures)
    if kind == "masked":
        return np.ma.masked_array((values >> 8).astype("u1"), noise[1:-1, 1:-1] % 9 == 0)
    return {"u1": values >> 8, "u2": values}.get(kind, values / 777 - 20).astype(kind)


def thirds(shape):
    return np.broadcast_to(np.arange(shape[1]) * 3 // shape[1], shape)


def pictures():
    """8 bits at each width, other kinds in turn, and of each kind one larger than the windows."""
    others = ["u2", "f4", "masked", "f8", "i4"]
    yield from (picture(5, width) for width in WIDTHS)
    yield from (picture(3, width, others[width % len(others)]) for width in WIDTHS)
    yield from (picture(21, 43, kind) for kind in ["u1", *others])


def fixed(model):
    """A model with its weights cut to 16 bits, so that how LAPACK rounded them does not enter."""
    for name in ("classifier_", "space_"):
        if hasattr(model, name):
            fixed(getattr(model, name))
    for name in (
        "coef_",
        "intercept_",
        "temperature_",
        "means_",
        "scales_",
        "unit_",
        "familiar_distance_",
    ):
        if (weights := getattr(model, name, None)) is not None:
            step = np.ldexp(1.0, np.frexp(np.abs(weights).max())[1] - 16)
            rounded = np.rint(weights / step) * step + 0.0
            setattr(model, name, rounded.astype(np.result_type(weights)))
    return model


def measure(function, *arguments, **settings):
    return lambda image, workers: function(image, *arguments, **settings, workers=workers)


def by_region(function, *arguments, **settings):
    return lambda image, workers: function(
        image, *arguments, **settings, labels=thirds(image.shape) + 1, workers=workers
    )


def described(feature):
    return lambda image, workers: [
        feature.map(image, workers=workers),
        feature.fit_transform([image], workers=workers),
    ]


def every_support(family):
    def compute(image, workers):
        image = image[:7, 10:33]
        volume = np.ma.stack([image, image[::-1], image[:, ::-1]])
        options = {"volume": True, "workers": workers}
        return [
            cypix.measure(image, family(bins=5), workers=workers),
            cypix.measure(volume, family(bins=300), in_plane="pooled", **options),
            cypix.measure_map(image, [family(5), family(9, bins=4096)], workers=workers),
            cypix.measure_map(volume, family((3, 3, 5), bins=8), step=2, **options),
        ]

    return compute


def segmented(*arguments, classes=3, **settings):
    @functools.cache
    def model(kind):
        image = picture(24, 48, kind)
        labels = thirds(image.shape) % classes
        unfitted = cypix.PixelClassifier(*arguments, **settings)
        return fixed(unfitted.fit(image, labels, unlabeled=None))

    def predict(image, workers):
        fitted = model(image.dtype.str[1:])
        return [
            fitted.predict(image, workers=workers),
            fitted.predict_proba(image, workers=workers),
        ]

    return predict


def sorted_by(*arguments):
    def patches(image):
        return [image[row : row + 12, left : left + 12] for row in (0, 9) for left in (0, 16, 31)]

    @functools.cache
    def model(kind):
        examples = patches(picture(24, 44, kind))
        return fixed(cypix.TextureClassifier(*arguments).fit(examples, [0, 1, 2] * 2))

    def predict(image, workers):
        fitted, queries = model(image.dtype.str[1:]), patches(image)[:2]
        return [ask(queries, workers=workers) for ask in (fitted.transform, fitted.predict_proba)]

    return when_large(predict)


def on_rows(fit, method):
    """A classifier of rows, which has a column for each of the image's."""

    def predict(image, workers):
        table = picture(60, image.shape[1], image.dtype.str[1:])
        return getattr(fit(table, np.arange(60) % 3), method)(np.ma.getdata(image))

    return predict


def when_large(compute):
    return lambda image, workers: compute(image, workers) if len(image) > 20 else []


def distances(image, workers):
    shares = np.abs(np.ma.getdata(image).astype(float))
    metrics = ["euclidean", "manhattan", "hellinger", "chi_square", "intersection"]
    return [cypix.histogram_distance(shares, shares[::-1], metric) for metric in metrics]


CASES = {
    "quantize": measure(cypix.quantize, 13),
    "quantize width": measure(cypix.quantize, bin_width=7.5),
    "quantize edges": measure(cypix.quantize, [-9, 0, 3.5, 77, 200, 9000]),
    "quantize outliers": lambda image, workers: cypix.quantize(
        image.astype(float) ** 2 * (image % 37 == 5) * 99 + image, workers=workers
    ),
    "bin_edges": measure(cypix.bin_edges, 5, method="quantile"),
    "measure": by_region(cypix.measure, [f.GLCM(bin_width=900), f.RDM(limits="region"), f.LTP()]),
    "measure_map": when_large(
        measure(cypix.measure_map, [f.GLCM(5), f.LBP(window=5), f.BoxMeans()], step=2)
    ),
    "measure_map volume": when_large(
        lambda image, workers: cypix.measure_map(
            np.ma.stack([image, image[::-1], image[:, ::-1]])[:, :6, :19],
            [f.GLCM(3), f.RDM(3)],
            volume=True,
            workers=workers,
        )
    ),
    "glcm": measure(cypix.glcm, bins=8),
    "glcm_features": measure(cypix.glcm_features, "all", bins=8),
    "glcm_features regions": by_region(cypix.glcm_features, "all", bins=40, symmetric=False),
    "glcm_features volume": lambda image, workers: cypix.glcm_features(
        np.ma.stack([image, image[::-1]]), volume=True, workers=workers
    ),
    "glcm_matrix_features": lambda image, workers: cypix.glcm_matrix_features(
        cypix.glcm(image, bins=5), "all"
    ),
    "glcm_map": measure(cypix.glcm_map, 7, bins=16),
    "glcm_map all": measure(cypix.glcm_map, (3, 5), WINDOW_FEATURES, bins=9, combine="merge"),
    "glcm_map 15": measure(cypix.glcm_map, 15),
    "glcm_map alone": lambda image, workers: [
        cypix.glcm_map(image, 7, name, workers=workers)
        for name in ("contrast", "homogeneity", "mean")
    ],
    "glcm_map wide": measure(cypix.glcm_map, 19, bins=300, offsets=[(2, -1)], step=2),
    "rdm": measure(cypix.rdm, bins=8),
    "rdm_vectors": measure(cypix.rdm_vectors, bins=300),
    "rdm_features regions": by_region(cypix.rdm_features, "all"),
    "rdm_map": measure(cypix.rdm_map, 5, "all", bins=16),
    "lbp": measure(cypix.lbp),
    "lbp_contrast": measure(cypix.lbp_contrast),
    "lbp_variance": measure(cypix.lbp_variance, 12, 1.5),
    "circular_lbp": measure(cypix.circular_lbp, 8, 1, mapping="ri"),
    "circular_lbp riu2": measure(cypix.circular_lbp, 24, 3, mapping="riu2"),
    "lbp_histogram": by_region(cypix.lbp_histogram, points=8, radius=2, mapping="u2"),
    "lbp_map": measure(cypix.lbp_map, 5, points=8, radius=1, mapping="riu2"),
    "histogram_distance": distances,
    "superslice": lambda image, workers: [
        cypix.superslice(image.repeat(3, 0).repeat(3, 1), nested=nested) for nested in (False, True)
    ],
    "GLCM": when_large(described(f.GLCM(5))),
    **{
        family.__name__: when_large(every_support(family))
        for family in (f.FirstOrder, f.GLRLM, f.GLSZM, f.GLDM, f.NGTDM)
    },
    "radiomics": by_region(cypix.measure, f.radiomics(bin_width=700)),
    "RDM": when_large(described(f.RDM(5))),
    "LBP": when_large(described(f.LBP(window=5))),
    "CLBP": described(f.CLBP(4, 1.5, window=5)),
    "LTP": described(f.LTP(window=3)),
    "MRELBP": described(f.MRELBP((2,), window=7)),
    "GrayLevels": described(f.GrayLevels(window=3)),
    "Derivatives": described(f.Derivatives(window=3)),
    "Neighbors": measure(f.Neighbors(3, sort=True).map),
    "BoxMeans": measure(f.BoxMeans().map),
    "LocalDifferences": measure(f.LocalDifferences().map),
    "Multiscale": measure(f.Multiscale().map),
    "TextureEnergy": measure(f.TextureEnergy().map),
    "LinearDiscriminant": on_rows(
        lambda X, y: fixed(cypix.LinearDiscriminant().fit(X, y)), "predict_proba"
    ),
    "KNeighbors": on_rows(cypix.KNeighbors(3).fit, "predict_proba"),
    "ExtendedNeighbors": on_rows(cypix.ExtendedNeighbors().fit, "predict"),
    "edit_neighbors": lambda image, workers: cypix.edit_neighbors(
        picture(60, image.shape[1]), np.arange(60) % 3, workers=workers
    ),
    "PixelClassifier": segmented(),
    "PixelClassifier scan": segmented(f.Neighbors(5), classes=2),
    "PixelClassifier mixed": segmented(
        [f.BoxMeans(), f.LBP(window=5), f.GLCM(3), f.RDM(3)], smoothing=3
    ),
    "PixelClassifier k-NN": segmented(f.Neighbors(3), cypix.KNeighbors()),
    "TextureClassifier": sorted_by(None, cypix.KNeighbors(3)),
    "TextureClassifier kernel": sorted_by([f.LBP(), f.GLCM()]),
    "cluster": when_large(measure(cypix.cluster, 3)),
}


def _bytes(result):
    if isinstance(result, dict):
        return _bytes([result[name] for name in sorted(result)])
    if isinstance(result, list | tuple):
        return b"".join(map(_bytes, result))
    array = np.ma.filled(np.asanyarray(result), 0)
    if array.dtype.kind == "f":
        array = np.where(np.isnan(array), array.dtype.type("nan"), array)  # its sign varies by CPU
    masked = np.ma.getmaskarray(result).tobytes()
    return f"{array.dtype}{array.shape}".encode() + array.tobytes() + masked


def digest(case, images, workers=1):
    results = [CASES[case](image, workers) for image in images]
    return hashlib.sha256(_bytes(results)).hexdigest()[:16]


if __name__ == "__main__":
    inputs = list(pictures())
    for case in CASES:
        print(digest(case, inputs), case)
