"""scikit-learn's estimator conventions, without importing scikit-learn."""

import copy
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

import numpy as np

T = TypeVar("T")


class Estimator:
    """Settings are the constructor's arguments, stored as given and checked when used.

    What `fit` learns is in attributes that end in an underscore.
    """

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return dict(_default_arguments(cls.__init__))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as a dict.

        Args:
            deep: Whether to add the settings of a feature or classifier among them, with names
                such as `features__radius`.
        """
        params = {name: getattr(self, name) for name in self._defaults()}
        for name, value in list(params.items()) if deep else ():
            if _is_estimator(value):
                params.update({f"{name}__{k}": v for k, v in value.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Change settings, and return the object itself.

        Args:
            params: The new values, named as `get_params` names them.
        """
        known = self._defaults()
        for key in sorted(params, key=lambda key: "__" in key):
            name, _, inner = key.partition("__")
            if name not in known or (inner and not _is_estimator(getattr(self, name))):
                names = ", ".join(self.get_params())
                raise ValueError(f"{type(self).__name__} has no setting {key!r}: it has {names}")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Dask and joblib rebuild arrays where they lie in a message; the kernels need them aligned.
        for name, value in state.items():
            unaligned = isinstance(value, np.ndarray) and not value.flags.aligned
            vars(self)[name] = value.copy("K") if unaligned else value

    def __repr__(self) -> str:
        changed = [
            f"{name}={getattr(self, name)!r}"
            for name, default in self._defaults().items()
            if repr(getattr(self, name)) != repr(default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") and not name.startswith("__") for name in vars(self))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn that no metadata is routed here."""
        from sklearn.utils.metadata_routing import MetadataRequest

        return MetadataRequest(owner=type(self).__name__)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            # scikit-learn's NotFittedError is a ValueError, and its tools look for it.
            error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", ValueError)
            raise error(f"this {type(self).__name__} is not fitted yet: call fit first")


@functools.lru_cache(maxsize=256)
def _default_arguments(constructor: Callable[..., None]) -> dict[str, Any]:
    _, *parameters = inspect.signature(constructor).parameters.values()
    return {
        p.name: p.default for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def clone(value: T) -> T:
    """An unfitted copy of an estimator, ours or scikit-learn's; a deep copy of anything else."""
    source: Any = value
    if hasattr(source, "__sklearn_clone__") and not isinstance(source, type):
        return source.__sklearn_clone__()
    if _is_estimator(source):
        return type(source)(**{k: clone(v) for k, v in source.get_params(deep=False).items()})
    if type(source) in (list, tuple):
        return type(source)(map(clone, source))
    # A narrow NumPy integer would overflow in sums of settings.
    return cast(T, source.item()) if isinstance(source, np.integer) else copy.deepcopy(value)
