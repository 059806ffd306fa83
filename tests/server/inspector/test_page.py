import pytest
from selenium.webdriver import Keys

from tests.support.browser import Browser

TRIP = "#anchor=0&check_in=2027-07-10&check_out=2027-07-14"


@pytest.fixture(scope="module")
def browser():
    with Browser() as browser:
        yield browser


def wait_for_strip(browser, *first):
    def shown():
        return [card.get_attribute("data-id") for card in browser.all(".card")][: len(first)]

    browser.until(lambda: shown() == list(map(str, first)))


def test_search_set_a_trip_and_ask_why(browser, inspecting, tmp_path):
    with inspecting() as url:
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
        browser.one("[name=guests]").send_keys("3", Keys.TAB)
        wait_for_strip(browser, 1, 3, 5)
        browser.back()
        wait_for_strip(browser, 1, 3, 4)

        browser.one("[name=max_price]").send_keys("cheap", Keys.TAB)
        browser.one("#fault", "max_price")
        browser.one("#find-anchor input").send_keys("porto", Keys.ENTER)
        browser.one("#anchor", "nowhere & <else>")
    assert not list(tmp_path.glob("strips/*/*.parquet"))


def test_a_booked_home_leaves_and_a_cancelled_one_returns(browser, inspecting):
    with inspecting(inspector_booking=True) as url:
        browser.get(url + TRIP)
        browser.click(".card[data-id='1'] .book")
        wait_for_strip(browser, 3, 4, 5)
        browser.one(".verdict.removed", "2027-07-10")
        browser.click("#why .cancel")
        wait_for_strip(browser, 1, 3, 4)


def test_a_token_opens_it_and_listings_stay_text(browser, inspecting, markup):
    tokens = {"read_token": ["a-reading-token"], "write_token": ["a-writing-token"]}
    with inspecting(inspector_booking=True, **tokens) as url:
        browser.get(f"{url}{TRIP}&candidate=3")
        browser.one("[name=token]").send_keys("a-wrong-token", Keys.ENTER)
        browser.one("#sign-in .fault", "refused")
        assert not browser.all(".card")
        browser.one("[name=token]").send_keys("a-reading-token", Keys.ENTER)

        assert browser.one("#why h3").text == browser.one("#why .description").text == markup
        assert not browser.all("main img, main script")
        assert browser.title == "coview inspector"
        fetched = browser.execute_script("return performance.getEntries().map(each => each.name)")
        origin = url.removesuffix("inspector/")
        assert all(name.startswith(origin) for name in fetched if "://" in name)

        browser.click(".card[data-id='1'] .book")
        browser.one("#fault", "may only read")
        wait_for_strip(browser, 1, 3, 4)


def test_a_narrow_screen_goes_to_the_answer_and_surfaces_can_be_chosen(browser, inspecting):
    def verdict_is_in_view():
        return browser.execute_script("""
            const { top, bottom } = document.querySelector('.verdict').getBoundingClientRect();
            return top >= 0 && bottom <= innerHeight""")

    browser.set_window_size(500, 800)
    with inspecting() as url:
        browser.get(url + TRIP)
        browser.click(".card[data-id='1']")
        browser.one(".verdict.shown")
        browser.until(verdict_is_in_view)
        browser.click("#trip summary")
        browser.click("option", "After booking")
        browser.until(lambda: not browser.all(".card[data-id='1']"))
        assert not browser.one("#strip-note").text.startswith("18 eligible")
