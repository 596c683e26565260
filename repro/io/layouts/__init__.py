"""The second stage of reading: convert a ``Table`` to baskets.

``rules.detect_layout`` infers a ``TableSchema`` from a sample of the rows, and ``build_baskets``
applies it to every row. docs/formats.md lists the rules.
"""
