"""The run difference method."""
