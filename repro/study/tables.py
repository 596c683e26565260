"""Markdown and LaTeX formatting of tables, and summary statistics of repeated runs."""

import re

import numpy as np
import pandas as pd
from scipy import stats

type TableSection = tuple[str, pd.DataFrame, str]
"""A title, a table, and a note to print below the table."""

_LATEX_ESCAPES = {"±": r"$\pm$", "λ": r"$\lambda$", "−": "$-$", "∞": r"$\infty$"}
_LATEX_ESCAPES |= {character: "\\" + character for character in "%&_#$"}
_DIGITS = "0123456789"
_SUBSCRIPT_DIGITS = "₀₁₂₃₄₅₆₇₈₉"


def format_subscript(number: int) -> str:
    return str(number).translate(str.maketrans(_DIGITS, _SUBSCRIPT_DIGITS))


def _escape_latex(text: str) -> str:
    def convert_subscript(match: re.Match[str]) -> str:
        digits = match[1].translate(str.maketrans(_SUBSCRIPT_DIGITS, _DIGITS))
        return f"_{digits}$" if len(digits) == 1 else f"_{{{digits}}}$"

    escaped_text = text.translate(str.maketrans(_LATEX_ESCAPES))
    return re.sub(rf"\$([{_SUBSCRIPT_DIGITS}]+)", convert_subscript, escaped_text)


def _to_string_cells(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(object).fillna("").map(str)


def format_markdown(title: str, table: pd.DataFrame, note: str) -> str:
    body = _to_string_cells(table).to_markdown(
        index=False, tablefmt="github", disable_numparse=True
    )
    return f"## {title}\n\n{body}\n" + (f"\n{note}\n" if note else "")


def format_latex(title: str, table: pd.DataFrame) -> str:
    """Return ``table`` as a LaTeX ``table*`` environment, which requires the booktabs package."""
    styler = _to_string_cells(table).style.hide()
    styler = styler.format(_escape_latex).format_index(_escape_latex, axis=1)
    tabular_code = styler.to_latex(hrules=True, column_format="ll" + "r" * (table.shape[1] - 2))
    lines = [
        r"\begin{table*}",
        r"\centering\scriptsize\setlength{\tabcolsep}{2.5pt}",
        rf"\caption{{{_escape_latex(title)}}}",
        tabular_code.strip(),
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def format_mean_sd(values: pd.Series) -> str:
    # An unpenalized fit can assign probability 0 to a test basket, which makes its KL infinite.
    if infinite_count := np.isinf(values).sum():
        return f"∞ in {infinite_count} of {len(values)}"
    return f"{values.mean():.3f}" + (f" ± {values.std():.3f}" if len(values) > 1 else "")


def compute_split_interval(values: pd.Series, test_fraction: float) -> tuple[float, float]:
    """Return the mean of ``values`` over random splits, and the half-width of its 95% interval.

    Splits of one data set overlap, so this uses the variance of the corrected resampled t-test
    (Nadeau and Bengio, 2003).
    """
    variance = values.var() * (1 / len(values) + test_fraction / (1 - test_fraction))
    return values.mean(), stats.t.ppf(0.975, len(values) - 1) * np.sqrt(variance)
