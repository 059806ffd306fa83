import pytest

from coview.core.errors import InputError
from coview.core.filters.shorthand import parse_condition
from coview.v1.similar_pb2 import Condition


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("a>=2", {"min": 2}),
        (" a <= 4.83 ", {"max": 4.83}),
        ("a>=0", {"min": 0}),
        ("a", {"any_of": ["true"]}),
        ("a=Old Town | B=2, east", {"any_of": ["Old Town", "B=2, east"]}),
        ("a==x", {"any_of": ["x"]}),
        ("a!=x|y", {"none_of": ["x", "y"]}),
        ("a=@anchor", {"same_as_anchor": True}),
    ],
)
def test_each_form(text, parts):
    assert parse_condition(text) == Condition(attribute="a", **parts)


@pytest.mark.parametrize(
    "text", ["", ">=2", "a=", "a>2", "a>=two", "a<=nan", "a>=4,5", "a!=@anchor", "a b", "a=>2"]
)
def test_what_could_be_misread_is_refused(text):
    with pytest.raises(InputError):
        parse_condition(text)
