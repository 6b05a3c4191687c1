"""Refitting an estimator while other threads predict with it, without a lock.

All of an estimator's state is in its `__dict__`. A fit works on a copy of that dict, and then
replaces it in one assignment. A prediction keeps the dict that it started with. So a fit must
assign new values to attributes, and never change the old ones in place.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])
T = TypeVar("T")


def atomic_fit(method: Method) -> Method:
    """Make a method change its object all at once, or not at all if it raises."""

    @functools.wraps(method)
    def fit(self: object, /, *args: object, **kwargs: object) -> object:
        draft = with_state(self, dict(vars(self)))
        result = method(draft, *args, **kwargs)
        self.__dict__ = vars(draft)
        return self if result is draft else result

    return cast(Method, fit)


def on_snapshot(method: Method) -> Method:
    """Make a method see one state of its object throughout, whatever is fitted meanwhile."""

    @functools.wraps(method)
    def read(self: object, /, *args: object, **kwargs: object) -> object:
        return method(with_state(self, vars(self)), *args, **kwargs)

    return cast(Method, read)


def with_state(estimator: T, state: dict[str, Any]) -> T:
    """Another object of the estimator's class, whose attributes are `state` itself."""
    other = object.__new__(type(estimator))
    other.__dict__ = state
    return other
