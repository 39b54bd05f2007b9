"""The data generator, the training loop and a recipe for each network."""
