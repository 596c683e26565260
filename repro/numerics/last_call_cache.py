"""A cache of one result, for values that an optimizer requests several times at one point."""

from collections.abc import Callable

from repro.numerics.arrays import Array


class LastCallCache[Result]:
    """Calls ``function`` only if the contents of its array arguments differ from the last call.

    Comparing object identity is insufficient: a user's optimizer may modify a point in place.
    """

    def __init__(self, function: Callable[..., Result]) -> None:
        self._function = function
        self._entry: tuple[list[bytes], Result] | None = None

    def __call__(self, *arrays: Array) -> Result:
        key = [array.tobytes() for array in arrays]
        if self._entry is None or self._entry[0] != key:
            result = self._function(*(array.copy() for array in arrays))
            self._entry = key, result
        return self._entry[1]
