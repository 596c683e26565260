"""Ragged index sets, linear algebra and compiled determinants for learning and inference."""
