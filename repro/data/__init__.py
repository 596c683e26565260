"""The in-memory types for baskets and item labels, and conversion to them."""
