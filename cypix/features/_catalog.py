"""The one list of families, through which model files and the commands find features."""

from collections.abc import Callable, Sequence
from typing import Any

from cypix.features._family import Family
from cypix.features._feature import Feature
from cypix.features.filters.energy import TextureEnergy
from cypix.features.filters.multiscale import Multiscale
from cypix.features.filters.neighbors import BoxMeans, LocalDifferences, Neighbors
from cypix.features.filters.scales import Derivatives, GrayLevels
from cypix.features.glcm.feature import GLCM
from cypix.features.ibsi.feature import GLDM, GLRLM, GLSZM, NGTDM, RADIOMICS, FirstOrder
from cypix.features.lbp.feature import CLBP, LBP, LTP, MRELBP
from cypix.features.rdm.feature import RDM

# A family's `_kind` is its name here, in model files, and at the start of its columns.
FAMILIES: tuple[type[Family], ...] = (
    *(GLCM, RDM, LBP, LTP, CLBP, MRELBP),
    *(FirstOrder, GLRLM, GLSZM, GLDM, NGTDM),
    *(Neighbors, BoxMeans, LocalDifferences, GrayLevels, Derivatives, Multiscale, TextureEnergy),
)

# The families whose values may be named without their prefix.
BARE: tuple[type[Family], ...] = (GLCM, RDM)

# Names that stand for several families, each with all its values.
GROUPS: dict[str, Sequence[type[Family]]] = {"all": (GLCM,), "radiomics": RADIOMICS}


def named(names: str | Sequence[str], **settings: Any) -> list[Feature]:
    """The features that some names stand for, as the command line's `--features` reads them.

    Args:
        names: A list, or a string with commas between them. Each is a family with its usual values
            ("lbp"), one value of a family ("glcm_contrast"), or a group: "all" is every
            co-occurrence value, and "radiomics" is the list that `radiomics` gives. Values of
            co-occurrence and run difference need no prefix.
        settings: Arguments such as `window` and `bins`. Each family gets those that it takes.

    Returns:
        A feature for each family that was named, in the order of first mention.

    Example:
        >>> named("contrast,lbp,entropy", window=9, bins=8)
        [GLCM(window=9, features=['contrast', 'entropy'], bins=8), LBP(window=9)]
    """
    if unknown := set(settings).difference(*(family._defaults() for family in FAMILIES)):
        raise TypeError(f"no family of features has the setting {min(unknown)!r}")
    chosen: dict[type[Family], list[str | None]] = {}
    for name in names.split(",") if isinstance(names, str) else names:
        for family, value in _meanings(name.strip()):
            chosen.setdefault(family, []).append(value)
    return [_made(family, values, settings) for family, values in chosen.items()]


def _meanings(name: str) -> list[tuple[type[Family], str | None]]:
    """Each family that a name stands for, with a value's name, "all", or None for the usual."""
    if name in GROUPS:
        return [(family, "all") for family in GROUPS[name]]
    for family in FAMILIES:
        value = name.removeprefix(f"{family._kind}_")
        if name == family._kind:
            return [(family, None)]
        if family.names and value in (*family.names, "all") and (value != name or family in BARE):
            return [(family, value)]
    known = [*(value for family in BARE for value in family.names), *GROUPS]
    raise ValueError(
        f"there is no feature {name!r}: choose from {', '.join(known)}, or name a family, "
        f"{', '.join(family._kind for family in FAMILIES)}"
    )


def _made(family: type[Family], values: list[str | None], settings: dict[str, Any]) -> Feature:
    make: Callable[..., Feature] = family
    own = {name: value for name, value in settings.items() if name in family._defaults()}
    if "all" in values:
        return make(**own | {"features": "all"})
    if not any(values):
        return make(**own)
    usual = [column.removeprefix(f"{family._kind}_") for column in make().columns()]
    listed = [name for value in values for name in ([value] if value else usual)]
    return make(**own | {"features": list(dict.fromkeys(listed))})
