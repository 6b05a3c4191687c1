"""An extension of Griffe, which reads the docstrings for the manual's reference."""

import griffe


class ExamplesAsCode(griffe.Extension):
    """Show a docstring's `Example:` as code. Griffe would take all but `Examples:` for prose."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            obj.docstring.value = obj.docstring.value.replace("\nExample:\n", "\nExamples:\n")
