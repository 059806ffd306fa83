import json

import pytest

from coview.cli.main import main


@pytest.fixture
def check(read, capsys, monkeypatch):
    read.save("homes.csv", "id,market,price,capacity\na,Faro,90,2\nb,Faro,ask,4")
    read.save("nights.csv", "listing_id,date,available\na,2021-03-01,t\na,2021-03-02,f")
    read.save("coview.toml", '[[sources]]\nlistings = "homes.csv"\ncalendar = "nights.csv"')
    monkeypatch.chdir(read.folder)
    return lambda *flags: (main(["check", *flags]), *capsys.readouterr())


def test_says_which_filters_the_data_supports_and_what_was_left_out(check):
    report = json.loads(check("--json")[1])
    assert report["filters"] == {"dates": 0.5, "guests": 1, "price": 0.5, "amenities": 0, "area": 0}
    assert report["calendar"]["open_share"] == 0.5
    (finding,) = report["tables"]["listings"]["findings"]
    assert finding["samples"] == [
        {"file": "homes.csv", "row": 3, "column": "price", "value": "ask"}
    ]


def test_a_calendar_that_has_run_out_names_the_day_to_pass(check):
    assert "has run out" in check()[1] and "--today 2021-03-01" in check()[1]
    assert "has run out" not in check("--today", "2021-03-02")[1]


def test_a_fault_is_a_message(check):
    code, _, message = check("--blocks", "homes.csv")
    assert code == 1
    assert "coview check: homes.csv: no column 'listing_id'" in message


def test_says_when_twins_cannot_be_looked_for(read):
    header = "id,market,lat,lon,capacity,room_type,bedrooms,unit_id\n"
    known = "a,m,1,1,2,room,1,\nb,m,1,1,,room,,u\nc,m,1,1,2,room,,\n"
    assert not any("twins" in note for note in read(header + known).report.warnings)
    notes = read(header + known + "d,m,1,1,,room,1,").report.warnings
    assert any(note.startswith("25% of listings lack") for note in notes)


def test_a_currency_must_be_a_code(check):
    assert "--currency: must be a code like EUR" in check("--currency", "euro")[2]


def test_empty_lists_are_no_amenities_to_filter_on(read):
    assert read("id,market,amenities\n1,m,[]\n2,m,{}").report.filters["amenities"] == 0


def test_says_when_an_unused_column_may_withdraw_rows(read):
    notes = read("id,market,unpublished_on\n1,m,2027-01-01").report.warnings
    assert any("unpublished_on" in note and "active" in note for note in notes)


RULE = '{{ name = "r", hide = true, where = [{{ attribute = "{}", any_of = ["{}"] }}] }}'
ARM = 'experiment = "e"\narms = [{{ name = "a", share = 1, settings.rules = [{}] }}]'


@pytest.mark.parametrize("settings", ["rules = [{}]", ARM])
def test_rules_are_checked_against_the_listings(check, read, settings):
    read.save("homes.csv", "id,market,plan\na,Faro,Banned\nb,Faro,gold")

    def checked(attribute, value):
        rules = settings.format(RULE.format(attribute, value))
        read.save("coview.toml", f'listings = "homes.csv"\nattributes.plan = "category"\n{rules}')
        return check()

    code, _, message = checked("plna", "banned")
    assert code == 1 and "'plna' is not an attribute. Did you mean 'plan'?" in message
    assert "has 'baned' for plan. Did you mean 'banned'?" in checked("plan", "baned")[1]
    code, report, _ = checked("plan", "banned")
    assert code == 0 and "rule 'r'" not in report
