import json
import re
import threading
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from selenium.webdriver import ActionChains, Keys

from coview.server.inspector import routes
from tests.support.browser import Browser

TRIP = "#anchor=0&check_in=2027-07-10&check_out=2027-07-14"


@pytest.fixture(scope="module")
def firefox():
    with Browser() as browser:
        yield browser


@pytest.fixture
def browser(firefox):
    firefox.get("about:blank")
    firefox.resize(1440, 1000)
    return firefox


@pytest.fixture(scope="module")
def url(inspecting):
    with inspecting(inspector_booking=True) as url:
        yield url


def value_of(browser, name):
    return browser.one(f"[name={name}]").get_attribute("value")


def wait_for_strip(browser, *first):
    def shown():
        return [card.get_attribute("data-id") for card in browser.all(".card")][: len(first)]

    browser.until(lambda: shown() == list(map(str, first)))


def test_search_set_a_trip_and_ask_why(browser, inspecting, tmp_path):
    with inspecting(tmp_path) as url:
        browser.get(url)
        browser.one(".card")
        browser.one("#find-anchor input").send_keys("sunny", Keys.ENTER)
        wait_for_strip(browser, 1, 2, 3)
        browser.one("[name=check_in]").send_keys("2027-07-10")
        wait_for_strip(browser, 1, 3, 4)
        assert len(browser.all("#map .pin")) == 11
        assert browser.one("[data-step=nights] b").text == "19"
        assert not browser.all(".book")

        browser.one("#find-candidate input").send_keys("flat 2")
        browser.click("#find-candidate button", "Flat 2")
        assert "2027-07-11" in browser.one(".verdict.removed").text
        assert [night.text for night in browser.all(".month .stay.closed")] == ["11", "12"]
        assert browser.one("#funnel .stopped").get_attribute("data-step") == "nights"

        browser.click(".card[data-id='4']")
        browser.one(".verdict.shown", "slot 3")
        browser.one("#why .bars li", "Similarity")
        browser.one("[name=guests]").send_keys("3", Keys.ENTER)
        wait_for_strip(browser, 1, 3, 5)
        browser.back()
        wait_for_strip(browser, 1, 3, 4)
        assert browser.switch_to.active_element.get_attribute("name") == "guests"
        assert value_of(browser, "guests") == ""

        browser.one("[name=max_price]").send_keys("cheap", Keys.TAB)
        browser.one("#fault", "max_price")
        browser.one("#find-anchor input").send_keys("porto", Keys.ENTER)
        browser.one("#anchor", "nowhere & <else>")
    assert not list(tmp_path.glob("strips/*/*.parquet"))


def test_the_keyboard_alone_asks_why_and_books_and_a_reload_can_cancel(browser, url):
    def focused():
        return browser.switch_to.active_element.get_attribute("data-key")

    browser.get(url + TRIP)
    browser.one(".card[data-id='1'] .why").send_keys(Keys.TAB)
    browser.press(Keys.TAB)
    assert focused() == "why 3"
    browser.press(Keys.ENTER)
    browser.one(".verdict.shown", "slot 2")
    browser.until(lambda: focused() == "why 3")
    browser.press(Keys.TAB, Keys.SPACE)
    wait_for_strip(browser, 1, 4, 5)
    browser.one(".verdict.removed", "2027-07-10")

    browser.get("about:blank")
    browser.get(url + TRIP)
    wait_for_strip(browser, 1, 4, 5)
    browser.click("#bookings .cancel")
    wait_for_strip(browser, 1, 3, 4)
    assert not browser.all("#bookings li")


def test_retyping_check_in_keeps_check_out_or_else_the_nights(browser, url):
    def retype(digits):
        field = browser.one("[name=check_in]")
        browser.execute_script("arguments[0].focus()", field)
        browser.press(digits)
        browser.click("h1")

    browser.get(f"{url}#anchor=0&check_in=2027-07-20&check_out=2027-07-24")
    browser.one(".card")
    # On its way to 07/18 the field passes through no month, and through 1 July.
    retype("0718")
    browser.one("#strip-note", "18")
    assert "check_in=2027-07-18&check_out=2027-07-24" in browser.current_url
    browser.get("about:blank")
    browser.get(f"{url}#anchor=0&check_in=2027-07-20&check_out=2027-07-24")
    retype("0802")
    browser.until(lambda: "check_in=2027-08-02&check_out=2027-08-06" in browser.current_url)


def test_the_form_names_what_a_session_remembers(browser, url):
    asked = {"anchor_id": "0", "session_id": "s", "trip": {"guests": 3, "max_price": "110"}}
    address = url.replace("inspector/", "coview.v1.SimilarListings/GetSimilarListings")
    call = Request(address, json.dumps(asked).encode(), {"Content-Type": "application/json"})
    build_opener(ProxyHandler({})).open(call).close()
    browser.get(f"{url}#anchor=0&session_id=s")
    wait_for_strip(browser, 1, 3, 5)
    assert "3 guests; up to 110" in browser.one("#remembered").text
    assert browser.one("[name=guests]").get_attribute("placeholder") == "3 (session)"


def test_totals_shifted_dates_conditions_and_an_area(browser, url):
    browser.get(f"{url}{TRIP}&candidate=4")
    assert "1,416.00 EUR total" in browser.one(".card[data-id='4'] .prices").text
    assert "cleaning 1,000 EUR" in browser.one("#why .terms").text
    browser.one("[name=max_total]").send_keys("1000", Keys.ENTER)
    wait_for_strip(browser, 1, 3, 6)
    assert browser.one("#funnel .stopped").get_attribute("data-step") == "total"

    browser.get(f"{url}{TRIP}&flexible_days=3&count=20")
    assert "7" in browser.one(".card[data-id='2'] .shifted").text
    browser.click(".card[data-id='2'] .book")
    assert re.search(r"7\W+11 Jul", browser.one("#bookings li").text)
    browser.click("#bookings .cancel")
    browser.until(lambda: not browser.all("#bookings li"))

    browser.click("summary", "More filters")
    browser.one("[name=where]").send_keys("bedrooms>=3; bedrooms<=4", Keys.ENTER)
    wait_for_strip(browser, 4, 17)
    browser.one("[name=where]").send_keys("; bedroms>=1", Keys.ENTER)
    browser.one("#fault", "'bedrooms'")

    browser.get(f"{url}#anchor=0&count=4")
    wait_for_strip(browser, 1, 2, 3, 4)
    corners = [browser.one("#map .pin", label) for label in "23"]
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", corners[0])
    drag = ActionChains(browser, duration=0).move_to_element_with_offset(corners[0], -20, 20)
    drag.click_and_hold().move_to_element_with_offset(corners[1], 20, -20).release().perform()
    browser.one("#strip-note", "2 eligible")
    wait_for_strip(browser, 2, 3)
    browser.one("#map rect.limit")


def test_a_rule_is_named_and_a_pinned_slot_is_labelled(browser, inspecting):
    def rule(name, bedrooms, **effect):
        where = [{"attribute": "bedrooms", "min": bedrooms, "max": bedrooms}]
        return {"name": name, "where": where, **effect}

    rules = [rule("paid", 4, pin=2), rule("closed", 5, hide=True), rule("big", 3, boost=0.5)]
    with inspecting(rules=rules) as url:
        browser.get(f"{url}{TRIP}&candidate=17")
        browser.one(".card[data-id='17'] .badge", "2 Promoted")
        browser.one(".verdict.shown", "A rule pinned it")
        browser.one("#why .rules", "paid")
        assert browser.one("#why .terms").text == "15% off from 7 nights"
        browser.click(".card[data-id='4']")
        browser.one("#why .bars li", "Rule: big")
        browser.one("#find-candidate input").send_keys("18", Keys.ENTER)
        browser.one(".verdict.removed", "'closed' hides it")


def test_photos_and_caps(browser, url):
    browser.get(f"{url}{TRIP}&candidate=8")
    browser.until(lambda: browser.one("#anchor img").get_property("naturalWidth") == 64)
    browser.until(lambda: not browser.all(".card img"))
    slots = [button.text for button in browser.all(".verdict.eligible .obstacle button")]
    assert slots == ["Slot 5: Flat 6", "Slot 6: Flat 7"]


def test_a_strip_of_other_markets_names_maps_and_searches_them(browser, url):
    browser.get(f"{url}#anchor=0")
    browser.click("#surfaces label", "Nearby destinations")
    browser.one(".card .market")
    assert {each.text for each in browser.all(".card .market")} == {"Sintra", "Nazare"}
    assert {each.text for each in browser.all("#map figcaption")} == {"Sintra", "Nazare"}
    places = {tuple(pin.location.values()) for pin in browser.all("#map .pin")}
    assert len(places) == len(browser.all(".card")) > 2
    browser.one("#find-candidate input").send_keys("6", Keys.ARROW_DOWN)
    browser.one("#find-candidate button", "Villa 6")


def test_a_slow_or_failing_server_shows_no_old_cards(browser, url, monkeypatch):
    def stall(*_):
        released.wait(30)
        raise RuntimeError("no luck")

    browser.get(url + TRIP)
    wait_for_strip(browser, 1, 3, 4)
    released = threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(routes, "describe_home", stall)
        browser.one("[name=guests]").send_keys("3", Keys.ENTER)
        browser.one("#waiting")
        assert not any(card.is_displayed() for card in browser.all(".card"))
        released.set()
        assert "JSON" not in browser.one("#fault").text
        assert not browser.all(".card")
    browser.click("#fault .retry")
    wait_for_strip(browser, 1, 3, 5)


def test_a_token_opens_it_and_listings_stay_text(browser, inspecting, markup, photos):
    tokens = {"read_token": ["a-reading-token"], "write_token": ["a-writing-token"]}
    with inspecting(inspector_booking=True, **tokens) as url:
        browser.get(f"{url}{TRIP}&candidate=3")
        browser.one("[name=token]").send_keys(Keys.ESCAPE)
        browser.one("#fault", "needs a token")
        browser.click("#fault .retry")
        browser.one("[name=token]").send_keys("a-wrong-token", Keys.ENTER)
        browser.one("#sign-in .fault", "refused")
        assert not browser.all(".card")
        browser.one("[name=token]").send_keys("a-reading-token", Keys.ENTER)

        assert browser.one("#why h3").text == browser.one("#why .description").text == markup
        assert not browser.all("#why img, .card[data-id='3'] img, main script")
        assert browser.title == "coview inspector"
        fetched = browser.execute_script("return performance.getEntries().map(each => each.name)")
        origin = url.removesuffix("inspector/")
        assert all(name.startswith((origin, photos)) for name in fetched if "://" in name)

        browser.click(".card[data-id='1'] .book")
        browser.one("#fault", "may only read")
        wait_for_strip(browser, 1, 3, 4)


def test_on_a_phone_the_answer_cancel_and_errors_are_in_view(browser, url):
    browser.resize(375, 667)
    browser.get(url + TRIP)
    browser.click(".card[data-id='1']")
    browser.until(lambda: browser.is_in_view(browser.one(".verdict.shown")))
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 375
    browser.click(".card[data-id='1'] .book")
    assert browser.is_in_view(browser.one("#bookings .cancel"))
    browser.click("#bookings .cancel")
    wait_for_strip(browser, 1, 3, 4)
    browser.one("[name=max_price]").send_keys("cheap", Keys.ENTER)
    assert browser.is_in_view(browser.one("#fault", "max_price"))
