"""Loops that every family uses. They are independent of each other, and allocate nothing.

`limits` gathers what the default limits of the grey levels are chosen from, and `levels` then
turns values into levels. `runs` lists labelled regions as runs of pixels. `exact_sum` adds floats
without rounding.
"""

from cypix_ext import fastest_builds

__getattr__ = fastest_builds(__name__)
