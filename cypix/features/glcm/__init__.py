"""Grey-level co-occurrence matrices and Haralick's features."""
