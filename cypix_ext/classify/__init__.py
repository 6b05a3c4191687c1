"""Nearest neighbours and linear scores of tables."""

from cypix_ext import fastest_builds

__getattr__ = fastest_builds(__name__)
