"""Superslice: finding bright or dark objects, each at a threshold of its own."""
