"""One small recipe for each network."""
