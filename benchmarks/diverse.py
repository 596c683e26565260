"""Greedy diverse selection from embeddings, against pyversity's DPP strategy."""

from functools import partial

from harness import format_comparison, measure_best_times, pin_to_one_core, publish_tables  # isort: split

import numpy as np
from pyversity import Strategy, diversify

import repro
from repro.numerics.arrays import Array

ITEM_COUNT, DIMENSION, CLUSTER_COUNT = 50_000, 384, 200
DIVERSITY = 0.5  # pyversity's default


def create_inputs(is_clustered: bool) -> tuple[Array, Array]:
    """In clusters, the scores are cosines with a query, so the best items resemble each other."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ITEM_COUNT, DIMENSION))
    if not is_clustered:
        return X.astype(np.float32), rng.random(ITEM_COUNT)
    X = (
        X
        + 2
        * rng.normal(size=(CLUSTER_COUNT, DIMENSION))[rng.integers(CLUSTER_COUNT, size=ITEM_COUNT)]
    )
    return X.astype(np.float32), X @ rng.normal(size=DIMENSION) / np.linalg.norm(X, axis=1)


def create_dpp(X: Array, scores: Array) -> repro.DPP:
    """Convert ``scores`` to qualities as pyversity does."""
    z_scores = (scores - scores.mean()) / scores.std()
    return repro.DPP.from_embeddings(X, np.exp((1 - DIVERSITY) * z_scores))


def build_and_select(X: Array, scores: Array, k: int) -> tuple[object, ...]:
    return create_dpp(X, scores).greedy(k)


def select_by_reference_greedy(X: Array, scores: Array, k: int) -> tuple[int, ...]:
    """Update every gain at every step, in double precision."""
    rows = X.astype(float)
    qualities = np.exp((1 - DIVERSITY) * (scores - scores.mean()) / scores.std())
    rows *= (qualities / np.linalg.norm(rows, axis=1))[:, None]
    gains, directions, selected_items = qualities**2, np.empty((0, DIMENSION)), []
    for _ in range(k):
        selected_items.append(int(np.argmax(gains)))
        residual = rows[selected_items[-1]] - (directions @ rows[selected_items[-1]]) @ directions
        directions = np.vstack([directions, residual / np.linalg.norm(residual)])
        gains = gains - (rows @ directions[-1]) ** 2
    return tuple(selected_items)


pin_to_one_core()
rows = []
for is_clustered in False, True:
    X, scores = create_inputs(is_clustered)
    for k in 10, 100:
        baseline = partial(diversify, X, scores, k, Strategy.DPP, DIVERSITY)
        our_seconds, baseline_seconds = measure_best_times(
            partial(build_and_select, X, scores, k), baseline
        )
        selected_items = build_and_select(X, scores, k)
        case = {"items": "clustered" if is_clustered else "spread", "k": str(k)}
        agreement = {
            "as plain greedy": "yes"
            if selected_items == select_by_reference_greedy(X, scores, k)
            else "NO",
            "as the baseline": f"{np.sum(selected_items == baseline().indices)} of {k}",
        }
        rows.append(case | format_comparison(our_seconds, baseline_seconds) | agreement)

NOTE = (
    "Both times include the set-up. Ours copies the embeddings in double precision; the baseline "
    "normalises them in single. The last two columns say whether the picks, and their order, are "
    "the same."
)
publish_tables(
    __file__,
    (f"`greedy` on {ITEM_COUNT:,} × {DIMENSION} embeddings, against pyversity", rows, NOTE),
)
