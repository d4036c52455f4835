"""Compiled loops. Other packages may call `scalars` and `rows` from their own kernels."""
