"""Loops that every family uses.

`levels` turns grey values into levels, `runs` lists labelled regions as runs of pixels, and
`exact_sum` adds floats without rounding. The three are independent of each other.
"""

from cypix_ext import fastest_builds

__getattr__ = fastest_builds(__name__)
