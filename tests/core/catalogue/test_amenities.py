from coview.core.catalogue.amenities import canonical_aliases, canonical_amenity


def test_case_spacing_and_synonyms_do_not_matter():
    names = ["WiFi", " Wireless  Internet", "wireless_internet", "Wi-Fi"]
    assert {canonical_amenity(name, {}) for name in names} == {"wifi"}
    assert canonical_amenity("Pool table", {}) == "pool table"


def test_a_users_alias_takes_its_synonyms_with_it():
    aliases = canonical_aliases({"WiFi": "Internet", "Piscina": "Swimming pool"})
    assert canonical_amenity("Wireless Internet", aliases) == "internet"
    assert canonical_amenity("PISCINA", aliases) == "pool"
