"""Exploratory analysis of baskets: significant item pairs, and segmentation."""
