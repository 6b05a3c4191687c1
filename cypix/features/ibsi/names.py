"""The features of each family, in the order of its kernel. They are pyradiomics's in snake case."""


def _item_features(
    item: str, *, small: str, large: str, levels: str, sizes: str
) -> tuple[str, ...]:
    """The names of the shared formulas, from one family's words for them."""
    return (
        f"{small}_emphasis",
        f"{large}_emphasis",
        f"low_{levels}_emphasis",
        f"high_{levels}_emphasis",
        f"{small}_low_gray_level_emphasis",
        f"{small}_high_gray_level_emphasis",
        f"{large}_low_gray_level_emphasis",
        f"{large}_high_gray_level_emphasis",
        "gray_level_non_uniformity",
        "gray_level_non_uniformity_normalized",
        f"{sizes}_non_uniformity",
        f"{sizes}_non_uniformity_normalized",
        f"{item}_percentage",
        "gray_level_variance",
        f"{item}_variance",
        f"{item}_entropy",
        f"{item}_energy",
    )


# What the kernels compute. The IBSI defines the last, the energy of the cells, only for GLDM.
COMPUTED = {
    "glrlm": _item_features(
        "run", small="short_run", large="long_run", levels="gray_level_run", sizes="run_length"
    ),
    "glszm": _item_features(
        "zone", small="small_area", large="large_area", levels="gray_level_zone", sizes="size_zone"
    ),
    "gldm": _item_features(
        "dependence",
        small="small_dependence",
        large="large_dependence",
        levels="gray_level",
        sizes="dependence",
    ),
    "ngtdm": ("coarseness", "contrast", "busyness", "complexity", "strength"),
    "histogram": ("entropy", "uniformity"),
}
