"""A model whose labels have a special meaning in HTML, mathtext or CSV, and an HTML parser."""

from html.parser import HTMLParser

import numpy as np

import repro

SPECIAL_LABELS = ["<script>alert(1)</script>", "$x_1$", r"$\bad{$", 'a "b", c', "007", "whole milk"]


def create_special_label_mixture():
    factor = np.random.default_rng(0).normal(size=(6, 3))
    components = [
        repro.DPP.from_factor(factor * scale, 0.3 * scale**2, SPECIAL_LABELS) for scale in (0.4, 3)
    ]
    return repro.Mixture(components, [0.6, 0.4])


class ParsedHtml(HTMLParser):
    """The start tags of ``html`` with their attributes, and its text."""

    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data
