"""DPPs and their mixtures over labelled items, constraints on them, and model files."""
