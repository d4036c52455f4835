"""Studies: paths, cross-validation and comparisons of solvers, apart from how they are queued."""
