import numpy as np
import pytest
from pydantic import ValidationError

from coview.core.catalogue.attributes import BUILT_IN, Attribute, find_attribute, similarity_columns
from coview.core.catalogue.export import Export
from coview.core.catalogue.listing import listing_at, listings_table
from coview.core.errors import InputError
from coview.indexer.content.attributes import attribute_vectors
from coview.indexer.inputs import listings as reading
from coview.indexer.inputs.settings import InputSettings
from tests.support.catalogue import home
from tests.support.tables import column, findings

DECLARED = {
    "superhost": {"type": "flag", "column": "Host is superhost"},
    "district": {"type": "category", "similarity": True},
    "margin": {"type": "number", "public": False},
    "views": "set",
    "floor": {"type": "number", "column": "details.floor"},
    "host_id": {"public": False},
    "rating": {"similarity": True},
}
HOMES = """
    id,market,host_is_superhost,District,margin,views,details,review_scores_rating,beds,pets,notes
    a,Faro,t,Old Town,"1,250.5","sea; Garden;sea","{""floor"": -1}",4.83,2,yes,Quiet and bright
    b,Faro,no,,-3%,[],{},,3,no,
    c,Faro,maybe,NA,"1,250",,,5,,no,
"""


def test_declared_attributes_are_read_and_travel_in_the_export(read):
    inputs = read(HOMES, attributes=DECLARED)
    export = Export.from_bundle(inputs.export.to_bundle())
    homes = [listing_at(export.listings, row) for row in range(3)]
    assert [home.attributes for home in homes] == [
        {
            "superhost": True,
            "district": "Old Town",
            "margin": 1250.5,
            "views": ["Garden", "sea"],
            "floor": -1,
        },
        {"superhost": False, "margin": -3, "views": []},
        {"district": "NA", "margin": 1250},
    ]
    assert column(inputs, "rating") == {"a": 4.83, "b": None, "c": 5}
    assert findings(inputs, "listings") == {("unreadable", "attributes.superhost"): 1}
    assert export.attributes["margin"] == Attribute("margin", "number", public=False)
    assert not export.attributes["host_id"].public and export.attributes["amenities"].public
    assert export.carries("attributes.views", "Faro")
    assert similarity_columns(export.listings) == ["rating", "attributes.district"]
    assert listings_table(homes, export.attributes).equals(export.listings, check_metadata=True)


def test_an_attribute_with_no_column_names_the_nearest(read):
    message = read.refusal(listings=HOMES, attributes={"superhost": {"type": "flag"}})
    assert "attributes.superhost" in message and 'column = "host_is_superhost"' in message


def test_too_many_values_are_refused(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_VALUES", 1)
    assert "attributes.district: over 1 " in read.refusal(listings=HOMES, attributes=DECLARED)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"beds": {}}, "beds needs a type"),
        ({"beds": {"type": "integer"}}, "'flag', 'category', 'number' or 'set'"),
        ({"sea view": {"type": "flag"}}, "a name like sea_view"),
        ({"price": {"type": "number"}}, "under another name"),
        ({"rating": {"type": "flag"}}, "built in, as a number"),
        ({"rating": {"column": "stars"}}, 'columns.listings.rating = "stars"'),
        ({"amenities": {"public": False}}, "cannot be private"),
        ({"room_type": {"public": False}}, "cannot be private"),
        ({"Rating": {"type": "number"}}, "only in its case"),
        ({f"a{n}": {"type": "flag"} for n in range(201)}, "at most 200"),
    ],
)
def test_a_faulty_declaration_is_named(declared, message):
    with pytest.raises(ValidationError, match=message):
        InputSettings(attributes=declared)


@pytest.mark.parametrize("kind", ["flag", "category", "number", "set"])
def test_the_model_uses_an_attribute_only_if_it_is_declared_for_similarity(kind):
    values = {"flag": [True, False], "category": "ab", "number": [2, 9], "set": [["a"], ["b"]]}
    homes = [home(str(row), attributes={"own": values[kind][row % 2]}) for row in range(40)]

    def share_alike(**traits):
        table = listings_table(homes, {"own": Attribute("own", kind, **traits)})
        vectors = attribute_vectors(table, 32)
        nearest = np.argsort(-vectors @ vectors.T, axis=1)[:, 1:6]
        return np.mean(nearest % 2 == np.arange(40)[:, None] % 2)

    assert share_alike(similarity=True) > 0.95 and share_alike() < 0.7


def test_the_report_lists_attributes_and_the_columns_that_could_be_some(read):
    declared = {name: DECLARED[name] for name in ("margin", "district")}
    report = read(HOMES.replace("Quiet and bright", "Quiet. " * 9), attributes=declared).report
    assert report.attributes["district"]["listings"] == report.attributes["rating"]["listings"] == 2
    assert report.declarable == {
        "host_is_superhost": "category",
        "views": "set",
        "beds": "number",
        "pets": "flag",
    }
    text = "\n".join(report.lines(with_attributes=True))
    assert "3 listings, for rules alone" in text and "flag:     pets" in text


def test_a_name_that_is_like_no_attribute_gets_no_guess():
    with pytest.raises(InputError, match=r"'colour' is not an attribute\. Declare"):
        find_attribute(BUILT_IN, "colour", "trip.where")
