"""Features of single pixels: neighbouring grey levels, local means and derivatives."""
