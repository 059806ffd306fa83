"""The base of every settings class."""

from functools import cache
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.fields import FieldInfo


class Settings(BaseModel):
    """Each field is a flag, a COVIEW_* variable and a key of coview.toml.

    The docstring under a field is its help text. A name means the same in every command.

    A field whose type is another settings class is a **part**, and is handed to the component that
    uses it. Users never name parts: `ServerSettings(port=0)` sets `.api.port`.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        defer_build=True,
        # A setting may hold a password.
        hide_input_in_errors=True,
    )

    @classmethod
    @cache
    def parts(cls) -> dict[str, type["Settings"]]:
        kinds = {name: field.annotation for name, field in cls.model_fields.items()}
        return {
            name: kind
            for name, kind in kinds.items()
            if isinstance(kind, type(Settings)) and issubclass(kind, Settings)
        }

    @classmethod
    @cache
    def own_fields(cls) -> dict[str, FieldInfo]:
        """Those that are not parts, under the names that users type."""
        fields = cls.model_fields.items()
        return {field.alias or name: field for name, field in fields if name not in cls.parts()}

    @classmethod
    @cache
    def flat_fields(cls) -> dict[str, FieldInfo]:
        """Its own fields, and those of its parts at any depth."""
        inner = [item for part in cls.parts().values() for item in part.flat_fields().items()]
        return dict(inner) | cls.own_fields()

    def given(self) -> dict[str, Any]:
        """The values that were set, here or in a part, under the names that users type."""
        values: dict[str, Any] = {}
        for name, value in self:
            if name in self.parts():
                values |= value.given()
            elif name in self.model_fields_set:
                values[type(self).model_fields[name].alias or name] = value
        return values

    def replace(self, **changes: Any) -> Self:
        return self.model_validate(self.given() | changes)

    @model_validator(mode="before")
    @classmethod
    def _deal_to_parts(cls, given: Any) -> Any:
        """Hand each value to every part that has a field of its name."""
        if not (cls.parts() and isinstance(given, dict)):
            return given
        flat = {
            name: value
            for name, value in given.items()
            if name in cls.flat_fields() and not isinstance(value, Settings)
        }
        dealt = {
            name: {key: flat[key] for key in flat.keys() & part.flat_fields().keys()}
            for name, part in cls.parts().items()
        }
        return dealt | {k: v for k, v in given.items() if k not in flat or k in cls.own_fields()}
