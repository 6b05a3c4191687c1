"""Local binary patterns and their variants."""
