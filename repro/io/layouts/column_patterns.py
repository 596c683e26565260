"""Predicates that infer the role of a column from its conventional name."""

import re
from collections.abc import Callable
from typing import Any

_ID_REGEX = r"(ids?|no|nr|num|number|code|key)?"
_ITEM_REGEX = r"(item|product|article|stock|sku)"
_BASKET_REGEX = r"(basket|invoice|order|transaction|trans|txn|receipt|cart|bill)"
_CUSTOMER_REGEX = r"(customer|user|member|client|shopper|buyer|household)"


def normalize_column_name(name: Any) -> str:
    """Return ``name`` case-folded, and without spaces and punctuation."""
    return "" if name is None else re.sub(r"[\W_]+", "", str(name)).casefold()


def _compile_name_predicate(regex: str) -> Callable[[Any], bool]:
    pattern = re.compile(regex)
    return lambda name: bool(pattern.fullmatch(normalize_column_name(name)))


is_basket_column_name = _compile_name_predicate(rf"{_BASKET_REGEX}{_ID_REGEX}|tid")
is_item_column_name = _compile_name_predicate(rf"{_ITEM_REGEX}({_ID_REGEX}|name|description)")
is_item_list_column_name = _compile_name_predicate(
    rf"{_ITEM_REGEX}(|id|code|name)(s|list)|itemsets?"
)
has_item_keyword = _compile_name_predicate(rf".*{_ITEM_REGEX}.*")
is_index_column_name = _compile_name_predicate(r"|id|index|unnamed0|rowid|rownames?")
is_count_column_name = _compile_name_predicate(r"n|counts?|freq|frequency|weight|times|occurrences")
is_date_column_name = _compile_name_predicate(r".*date(time)?|day")
is_customer_or_store_column_name = _compile_name_predicate(
    rf"({_CUSTOMER_REGEX}|store|branch|till|register|terminal){_ID_REGEX}"
)
is_key_column_name = _compile_name_predicate(
    rf".*(id|no|nr|number|key|date|day|time|timestamp)|{_CUSTOMER_REGEX}|{_BASKET_REGEX}"
)
is_item_description_column_name = _compile_name_predicate(
    rf"description|{_ITEM_REGEX}(name|description|title)"
)
is_description_column_name = _compile_name_predicate(r".*(name|description|title|label)")
_is_metadata_column_name = _compile_name_predicate(
    rf"(customer|user|member|client|session|visit){_ID_REGEX}|name|qty|quantity|price"
)
is_total_label = _compile_name_predicate(r"(grand)?total|all|sum")


def is_unnamed(name: Any) -> bool:
    return name is None or str(name).startswith("Unnamed: ")


def is_id_column_name(name: Any) -> bool:
    return is_basket_column_name(name) or is_index_column_name(name)


def is_attribute_column_name(name: Any) -> bool:
    """Return whether the column describes a basket or a row, so is unlikely to contain items."""
    return name is not None and (
        is_id_column_name(name)
        or is_date_column_name(name)
        or is_customer_or_store_column_name(name)
        or _is_metadata_column_name(name)
    )


def is_recognized_column_name(name: Any) -> bool:
    """Return whether ``name`` is conventional for a column of ids, items or metadata."""
    singular_name = normalize_column_name(name).removesuffix("s")
    return (
        is_basket_column_name(singular_name)
        or singular_name == "id"
        or is_item_column_name(name)
        or is_item_list_column_name(name)
        or _is_metadata_column_name(name)
    )
