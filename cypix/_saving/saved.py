"""The base of everything that a model file may hold."""

import os
from collections.abc import Mapping
from typing import IO, Any, ClassVar, cast

from cypix._core.atomic import check_model_name, replacing
from cypix._core.estimator import Estimator
from cypix._core.snapshots import on_snapshot
from cypix._saving.container import serialized
from cypix._saving.record import Record


class Saved(Estimator):
    """An estimator that is saved by meaning: a stable `_kind`, its settings, and named fields.

    A subclass that sets no `_kind` of its own is not cypix's, and cannot be saved. By default the
    fields are the attributes that `_saved` names, less their final underscore.
    """

    _kind: ClassVar[str]
    _saved: ClassVar[tuple[str, ...]] = ()
    _optional: ClassVar[tuple[str, ...]] = ()  # those of `_saved` that a fitted model may lack

    @on_snapshot
    def save(self, path: str | os.PathLike[str] | IO[bytes]) -> None:
        """Write the fitted model to one file for `cypix.load`, without pickle.

        Args:
            path: The name of the file, which by custom ends in `.cypix`; it is written whole or
                not at all. Or a file object that is open for writing bytes.
        """
        self._check_fitted()
        parts = serialized(self)
        if hasattr(path, "write"):
            cast(IO[bytes], path).write(b"".join(parts))
            return
        check_model_name(path)
        with replacing(path) as draft, draft.open("wb") as file:
            file.writelines(parts)

    def _record(self) -> Record | None:
        if "_kind" not in vars(type(self)):
            return None
        fields = self._fields() if self.__sklearn_is_fitted__() else {}
        return Record(self._kind, self.get_params(deep=False), fields)

    def _fields(self) -> dict[str, Any]:
        """What has been learned, apart from anything that can be derived from it."""
        return {name: vars(self)[f"{name}_"] for name in self._saved if f"{name}_" in vars(self)}

    def _restore(self, fields: Mapping[str, Any]) -> None:
        """The reverse of `_fields`. It raises if they do not fit together."""
        if unknown := set(fields) - set(self._saved):
            raise ValueError(f"it holds an unknown field, {min(unknown)[:80]!r}")
        if missing := set(self._saved) - set(fields) - set(self._optional):
            raise ValueError(f"it lacks the field {min(missing)!r}")
        vars(self).update({f"{name}_": value for name, value in fields.items()})
        self._check_state()

    def _check_state(self) -> None:
        """Raise if what was loaded from a file does not fit together."""
