"""Model selection by cross-validation on the training data."""
