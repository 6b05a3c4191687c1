"""Features: small objects that name a measure of texture and its settings."""

from cypix._core.image import Band, Tile
from cypix.features._catalog import named
from cypix.features._feature import Feature
from cypix.features.filters.energy import TextureEnergy
from cypix.features.filters.multiscale import Multiscale
from cypix.features.filters.neighbors import BoxMeans, LocalDifferences, Neighbors
from cypix.features.filters.scales import Derivatives, GrayLevels
from cypix.features.glcm.feature import GLCM
from cypix.features.ibsi.feature import GLDM, GLRLM, GLSZM, NGTDM, FirstOrder, radiomics
from cypix.features.lbp.feature import CLBP, LBP, LTP, MRELBP
from cypix.features.rdm.feature import RDM

__all__ = [
    "CLBP",
    "GLCM",
    "GLDM",
    "GLRLM",
    "GLSZM",
    "LBP",
    "LTP",
    "MRELBP",
    "NGTDM",
    "RDM",
    "Band",
    "BoxMeans",
    "Derivatives",
    "Feature",
    "FirstOrder",
    "GrayLevels",
    "LocalDifferences",
    "Multiscale",
    "Neighbors",
    "TextureEnergy",
    "Tile",
    "named",
    "radiomics",
]
