from cypix import features as features
from cypix._core.levels import quantize as quantize
from cypix.classifiers.extended import ExtendedNeighbors as ExtendedNeighbors
from cypix.classifiers.linear import LinearDiscriminant as LinearDiscriminant
from cypix.classifiers.neighbors import KNeighbors as KNeighbors
from cypix.classifiers.neighbors import edit_neighbors as edit_neighbors
from cypix.features.glcm.functions import glcm as glcm
from cypix.features.glcm.functions import glcm_features as glcm_features
from cypix.features.glcm.functions import glcm_matrix_features as glcm_matrix_features
from cypix.features.glcm.maps import glcm_map as glcm_map
from cypix.features.lbp.distances import histogram_distance as histogram_distance
from cypix.features.lbp.histograms import lbp_histogram as lbp_histogram
from cypix.features.lbp.histograms import lbp_map as lbp_map
from cypix.features.lbp.patterns import circular_lbp as circular_lbp
from cypix.features.lbp.patterns import lbp as lbp
from cypix.features.lbp.patterns import lbp_contrast as lbp_contrast
from cypix.features.lbp.patterns import lbp_variance as lbp_variance
from cypix.features.rdm.functions import rdm as rdm
from cypix.features.rdm.functions import rdm_features as rdm_features
from cypix.features.rdm.functions import rdm_vectors as rdm_vectors
from cypix.features.rdm.maps import rdm_map as rdm_map
from cypix.models._files import load as load
from cypix.models.cluster import cluster as cluster
from cypix.models.image.classifier import TextureClassifier as TextureClassifier
from cypix.models.pixel.classifier import PixelClassifier as PixelClassifier
from cypix.models.superslice import superslice as superslice

__version__: str
