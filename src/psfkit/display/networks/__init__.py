"""Three networks for non-blind deconvolution, each adapted to precompensation."""
