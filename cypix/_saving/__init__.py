"""Model files. Nothing here imports a model; `cypix/models/loading.py` lists them.

`saved` is the base of every class that a file may hold, and turns each into a `Record`. `container`
writes and reads trees of records, and `version1` upgrades those of the first format. A class that
is restored tests its fields with `checks`.
"""
