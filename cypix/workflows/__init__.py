"""Whole jobs on image files. Each command of the command line is one call of a function here.

They need the packages of the extra `cli`, as `cypix.io` does. A job checks its outputs before it
starts, never writes over one of its inputs, and writes each file whole or not at all.
"""

from cypix.workflows._models import load_model
from cypix.workflows._objects_table import describe_objects
from cypix.workflows._selection import GreyLevels
from cypix.workflows.classifying import classify_files
from cypix.workflows.evaluating import evaluate_folder, evaluate_pixels
from cypix.workflows.mapping import MapFile, map_files
from cypix.workflows.measuring import measure_files
from cypix.workflows.objects import find_objects
from cypix.workflows.segmenting import cluster_file, segment_files
from cypix.workflows.training import train_folder, train_pixels

__all__ = [
    "GreyLevels",
    "MapFile",
    "classify_files",
    "cluster_file",
    "describe_objects",
    "evaluate_folder",
    "evaluate_pixels",
    "find_objects",
    "load_model",
    "map_files",
    "measure_files",
    "segment_files",
    "train_folder",
    "train_pixels",
]
