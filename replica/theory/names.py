"""Names that the command line offers too. This file imports nothing, so that `--help` need not load numba."""

THRESHOLDS = ("capacity", "transition", "dense", "instability", "spinodal", "overlap-gap")
REFERENCES = ("free", "solution")
CENTRES = (*REFERENCES, "max-margin")  # of the dense threshold
SWEEPS = ("margin", "levels", "output-level", "temperature", "label-noise", "sparsity")
FULL_TOLERANCE = 1e-5  # the default with full breaking
