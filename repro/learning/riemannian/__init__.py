"""Riemannian optimization with Pymanopt. Most of these modules import it, which is slow."""
