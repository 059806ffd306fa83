"""The `[attributes]` table of the settings."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from coview.core.catalogue.attributes import BUILT_IN, MAX_ATTRIBUTES, Attribute, AttributeType
from coview.core.catalogue.listing import COLUMNS


class Declaration(BaseModel):
    """As in `Attribute`. `column` is the listings' header, if that is not the attribute's name."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    type: AttributeType | None = None
    column: str | None = Field(default=None, min_length=1)
    similarity: bool = False
    public: bool = True

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_type_alone(cls, given: object) -> object:
        return {"type": given} if isinstance(given, str) else given


def _checked(declared: dict[str, Declaration]) -> dict[str, Declaration]:
    if len(declared) > MAX_ATTRIBUTES:
        raise ValueError(f"declare at most {MAX_ATTRIBUTES}, not {len(declared):,}")
    for name, given in declared.items():
        if name in BUILT_IN:
            _check_built_in(BUILT_IN[name], given)
        elif not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,63}", name):
            raise ValueError(
                f"{name[:80]!r} must be a name like sea_view, of at most 64 letters, digits and "
                'underscores. Give your own header as column = "..."'
            )
        elif name in COLUMNS:
            raise ValueError(
                f"{name} is a column of coview's own. To test it in conditions, declare it under "
                f'another name, with column = "{name}"'
            )
        elif given.type is None:
            raise ValueError(f"{name} needs a type: flag, category, number or set")
        elif sum(other.lower() == name.lower() for other in BUILT_IN | declared) > 1:
            raise ValueError(f"{name} differs from another attribute only in its case")
    return declared


def _check_built_in(attribute: Attribute, given: Declaration) -> None:
    name = attribute.name
    if given.type not in (None, attribute.type):
        raise ValueError(f"{name} is built in, as a {attribute.type}. Choose another name")
    if not given.public and name in ("amenities", "capacity", "room_type", "property_type"):
        raise ValueError(f"{name} cannot be private, since trips and the feed's cards reveal it")
    if given.column not in (None, name, *COLUMNS[name].aliases):
        raise ValueError(f'{name} is built in. Write columns.listings.{name} = "{given.column}"')


Declarations = Annotated[dict[str, Declaration], AfterValidator(_checked)]


def attributes_of(declared: Declarations) -> dict[str, Attribute]:
    """The schema that an export keeps."""
    return BUILT_IN | {
        name: Attribute(name, given.type or BUILT_IN[name].type, given.similarity, given.public)
        for name, given in declared.items()
    }
