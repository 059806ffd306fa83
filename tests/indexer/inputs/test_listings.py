import numpy as np
from PIL import Image

from tests.support.tables import column, findings

SCRAPED = """
    id,scrape_id,accommodates,price,bathrooms,bathrooms_text,picture_url
    1,9,4,"$1,200.00",,1.5 baths,https://photos.example/1.jpg
"""


def test_listings_are_sorted_by_market_price_and_id(read):
    inputs = read("listing_id,market,price\nb,Y,5\nA,Y,\na,Y,5\nc,Y,4\nd,X,9")
    assert list(column(inputs, "price")) == ["d", "c", "a", "b", "A"]


def test_identical_rows_collapse_and_conflicting_ones_are_refused(read):
    text = "listing_id,market,price\n1,m,5\n2,m,6\n1,m,5.00"
    inputs = read(text)
    assert (inputs.report.listings, inputs.report.tables[0].repeated) == (2, 1)
    refusal = read.refusal(listings=f"{text}\n2,m,7")
    assert "row 5, column price: listing '2' is also at" in refusal and "row 3" in refusal


def test_a_place_has_both_coordinates_or_neither(read):
    inputs = read("listing_id,market,lat,lng\n1,m,38.7,\n2,m,0,0\n3,m,95,1\n4,m,0,-9.1")
    assert column(inputs, "longitude") == {"1": None, "2": None, "3": None, "4": -9.1}
    assert ("unreadable", "latitude") in findings(inputs, "listings")


def test_inside_airbnb_loads_as_published(read):
    (listing,) = read(read.save("porto/listings.csv", SCRAPED)).export.listings.to_pylist()
    assert {name: value for name, value in listing.items() if value is not None} == {
        "listing_id": "1",
        "market": "porto",
        "price": 1200,
        "capacity": 4,
        "bathrooms": 1.5,
        "photo": "https://photos.example/1.jpg",
        "active": True,
    }
    old = read("id,scrape_id,market\n1,9,Porto\n2,9,\n3,9,Porto\n4,9,Other")
    assert column(old, "market")["2"] == "Porto"
    assert column(read(read.save("faro.csv", "id,scrape_id,market\n1,9,")), "market") == {
        "1": "faro"
    }


def test_two_cities_never_become_one_market_by_accident(read):
    files = [read.save(f"{city}/all/listings.csv", SCRAPED) for city in ("porto", "faro")]
    assert "[[sources]]" in read.refusal(listings=files)


def test_each_source_has_its_own_settings(read):
    sources = [
        {"listings": read.save("a.csv", "id,market\n1,Old"), "market": "Oslo", "currency": "nok"},
        {
            "listings": read.save("b.csv", "ref,market\n2,Faro"),
            "columns": {"listings": {"listing_id": "ref"}},
        },
    ]
    inputs = read([], sources=sources, currency="EUR", timezone="UTC")
    assert column(inputs, "market") == {"1": "Oslo", "2": "Faro"}
    assert column(inputs, "currency") == {"1": "NOK", "2": "EUR"}
    assert set(column(inputs, "timezone").values()) == {"UTC"}


def test_the_users_aliases_extend_ours(read):
    inputs = read("id,market,amenities\n1,m,Piscina;Internet", amenity_aliases={"PISCINA": "Pool"})
    assert column(inputs, "amenities") == {"1": ["internet", "pool"]}
    assert inputs.export.amenity_aliases == {"piscina": "pool"}


def test_embeddings_follow_the_exports_rows(read):
    text = 'id,market,price,text_embedding,clip\n1,m,9,"[1, 2]",5 6 7\n2,m,5,"[3, 4]",\n3,m,7,,'
    embeddings = read(text, embedding_columns=["clip"]).embeddings
    np.testing.assert_equal(embeddings["text_embedding"], [[3, 4], [np.nan] * 2, [1, 2]])
    np.testing.assert_equal(embeddings["clip"][2], [5, 6, 7])
    assert "row 5, column text_embedding: 1 numbers" in read.refusal(listings=f"{text}\n4,m,1,[1],")
    assert "no column 'vec'" in read.refusal(embedding_columns=["vec"])


def test_copies_of_a_local_photo_make_twins(read):
    rng = np.random.default_rng(0)
    same, other = (Image.fromarray(rng.integers(256, size=(8, 8), dtype=np.uint8)) for _ in "12")
    for name, image, size in (("a", same, 64), ("b", same, 128), ("c", other, 64)):
        image.resize((size, size)).save(read.folder / f"{name}.png")
    rows = "\n".join(f"{name},m,38.7,-9.1,2,1,Flat,{name}.png" for name in "abc")
    inputs = read(f"id,market,lat,lon,capacity,bedrooms,room_type,photo\n{rows}")
    assert inputs.export.founders.tolist() == [0, 0, 2]


def test_a_status_can_delist(read):
    inputs = read("id,market,status\n1,m,Deleted\n2,m,published\n3,m,featured\n4,m,")
    assert column(inputs, "active") == {"1": False, "2": True, "3": True, "4": True}


def test_a_header_that_names_a_unit_is_believed(read):
    for header in "Price (cents)", "price_cents":
        inputs = read(f"id,market,currency,{header}\n1,m,EUR,10501\n2,m,JPY,9000")
        assert column(inputs, "price") == {"1": 105.01, "2": 9000}
    assert "one night" in read.refusal(listings="id,market,Price (per week)\n1,m,700")
