"""scikit-learn's conventions for a transformer: data frames as output, and metadata routing."""

import copy
import sys
from importlib import import_module
from typing import Any, Self

from cypix._core.checks import check_choice
from cypix._core.types import Array
from cypix._saving.saved import Saved

_ROUTED = {"fit": ("mask", "channel_axis", "volume", "workers"), "transform": ("mask", "workers")}


class Transformer(Saved):
    """A step of a scikit-learn `Pipeline`. scikit-learn copies both attributes when it clones."""

    _sklearn_output_config: dict[str, str]
    _metadata_request: Any

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """The names of the columns of `transform`."""
        raise NotImplementedError

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what `transform` returns.

        Args:
            transform: "default" for an array, "pandas" or "polars" for a data frame, or None to
                leave it as it is.
        """
        if check_choice("transform", transform, (None, "default", "pandas", "polars")):
            self._sklearn_output_config = {"transform": str(transform)}
        return self

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Say which arguments of `fit` scikit-learn's metadata routing should pass on.

        Args:
            requests: For `mask`, `channel_axis`, `volume` or `workers`: True to receive it, False
                not to, or the name under which it is passed.
        """
        return self._request("fit", requests)

    def set_transform_request(self, **requests: bool | str | None) -> Self:
        """Say which arguments of `transform` scikit-learn's metadata routing should pass on.

        Args:
            requests: For `mask` or `workers`: True to receive it, False not to, or the name under
                which it is passed.
        """
        return self._request("transform", requests)

    def get_metadata_routing(self) -> Any:
        """The arguments that scikit-learn may route to `fit` and `transform`."""
        if hasattr(self, "_metadata_request"):
            return copy.deepcopy(self._metadata_request)
        routing = super().get_metadata_routing()
        for method, names in _ROUTED.items():
            for name in names:
                getattr(routing, method).add_request(param=name, alias=None)
        return routing

    def _request(self, method: str, requests: dict[str, bool | str | None]) -> Self:
        routing = self.get_metadata_routing()
        for name, alias in requests.items():
            check_choice(f"an argument of {method}", name, _ROUTED[method])
            getattr(routing, method).add_request(param=name, alias=alias)
        self._metadata_request = routing
        return self

    def _as_output(self, table: Array, images: Any) -> Any:
        """A table in the container that was asked for. A pandas series lends it its index."""
        sklearn = sys.modules.get("sklearn")
        default = sklearn.get_config()["transform_output"] if sklearn else "default"
        library = getattr(self, "_sklearn_output_config", {}).get("transform", default)
        if library == "default":
            return table
        frame, names = import_module(library).DataFrame, self.get_feature_names_out().tolist()
        if library == "polars":
            return frame(table, schema=names, orient="row")
        is_series = hasattr(images, "iloc") and images.ndim == 1
        return frame(table, columns=names, index=images.index if is_series else None)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags()
        return tags
