"""Headless Firefox from conda-forge, with nothing but loopback to talk to."""

import os

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.support.wait import WebDriverWait

from coview.lab.services.programs import program

_QUIET = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "identity.fxaccounts.enabled": False,
    "dom.push.connection.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
}


class Browser(webdriver.Firefox):
    def __init__(self):
        options = webdriver.FirefoxOptions()
        options.binary_location = str(program("FirefoxApp/firefox", "firefox"))
        options.add_argument("--headless")
        options.enable_bidi = True
        for name, value in _QUIET.items():
            options.set_preference(name, value)
        # Firefox's package counts on the system for these, which a server does not have.
        prefixes = [program(package).parent.parent for package in ("gtk3", "alsa-lib")]
        libraries = {"LD_LIBRARY_PATH": ":".join(str(prefix / "lib") for prefix in prefixes)}
        service = webdriver.FirefoxService(str(program("geckodriver")), env=os.environ | libraries)
        super().__init__(options, service)
        self.resize(1440, 1000)

    def resize(self, width, height):
        """The page itself, which can be narrower than any window."""
        size = {"width": width, "height": height}
        self.browsing_context.set_viewport(self.current_window_handle, size)

    def press(self, *keys):
        webdriver.ActionChains(self, duration=0).send_keys(*keys).perform()

    def is_in_view(self, element):
        script = """const { top, bottom, left, right } = arguments[0].getBoundingClientRect();
            return top >= 0 && bottom <= innerHeight && left >= 0 && right <= innerWidth"""
        return self.execute_script(script, element)

    def all(self, selector):
        return self.find_elements("css selector", selector)

    def until(self, check):
        wait = WebDriverWait(self, 60, 0.05, [StaleElementReferenceException])
        return wait.until(lambda _: check())

    def one(self, selector, containing=""):
        """The first visible element that matches, once there is one."""

        def found():
            matches = (e for e in self.all(selector) if e.is_displayed() and containing in e.text)
            return next(matches, None)

        return self.until(found)

    def click(self, selector, containing=""):
        """Again if the page was redrawn between finding and clicking."""
        self.until(lambda: self.one(selector, containing).click() or True)
