"""The study's experiments. They are in experiments/ in a checkout, and here in a wheel."""

from repro.datasets.download import find_checkout

if checkout_directory := find_checkout():
    __path__.append(str(checkout_directory / "experiments"))
