"""The console in headless Chromium, for the scripts that use_console() runs."""
import contextlib
import os
import shutil
import sys
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import TimeoutException, WebDriverException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

# Answers redraw the page, and a click between two drawings is lost. So the test waits for them.
NOTE_UNREST = """
let pending = 0;
let drawn = location.hash;
const plainFetch = fetch;
window.fetch = async (...request) => {
  pending++;
  try {
    const response = await plainFetch(...request);
    await response.clone().arrayBuffer();
    return response;
  } finally {
    setTimeout(() => pending--, 50);
  }
};
addEventListener('hashchange', () => drawn = location.hash);
// A view that amends its own address causes no such event.
const plainReplace = history.replaceState.bind(history);
history.replaceState = (...entry) => {
  const wasDrawn = drawn === location.hash;
  plainReplace(...entry);
  if (wasDrawn) drawn = location.hash;
};
window.isAtRest = () => !pending && drawn === location.hash;
"""


def start_browser(folder):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or shutil.which("chromium-browser")
    for flag in (
        "headless",
        "disable-gpu",
        "disable-quic",
        "disable-sync",
        "disable-background-networking",
        "disable-component-update",
        "disable-dev-shm-usage",
        "no-first-run",
        "no-proxy-server",
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "window-size=1280,900",
        f"user-data-dir={folder}/profile",
    ):
        options.add_argument("--" + flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.add_experimental_option("prefs", {"download.default_directory": str(folder)})
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class Page:
    def __init__(self, browser, url, folder):
        self.browser, self.url, self.folder = browser, url, folder
        self.restless = False
        script = {"source": f"{{{NOTE_UNREST}}}"}
        browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", script)

    def is_at_rest(self):
        return self.restless or self.browser.execute_script("return isAtRest()")

    @contextlib.contextmanager
    def unrest(self):
        """For a time in which requests are not answered."""
        self.restless = True
        yield
        self.restless = False

    def resize(self, width):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    def text(self):
        return self.browser.find_element(By.TAG_NAME, "body").text

    def wait(self, what, condition):
        patience = WebDriverWait(self.browser, 60, 0.05, [WebDriverException])
        try:
            return patience.until(lambda _: self.is_at_rest() and condition())
        except TimeoutException:
            sys.exit(f"gave up waiting for {what} on:\n{self.text()}\n{self.errors()}")

    def see(self, *texts):
        self.wait(texts, lambda: all(text in self.text() for text in texts))

    def go(self, place):
        self.browser.get(f"{self.url}/#{place}")

    def click(self, label, within=""):
        path = f"{within}//*[self::a or self::button][starts-with(normalize-space(), '{label}')]"
        self.wait(label, lambda: self.browser.find_element(By.XPATH, path).click() or True)

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def type(self, selector, text):
        field = self.wait(selector, lambda: [f for f in self.all(selector) if f.is_displayed()][:1])
        field[0].clear()
        field[0].send_keys(text)

    def decide(self, title, reason):
        self.see(title)
        self.type("[name=reason]", reason + "\n")
        self.wait("the decision", lambda: not self.all("dialog[open]"))

    def downloaded(self, name):
        path = self.folder / name
        return self.wait(name, lambda: path.exists() and path.read_bytes())

    def script(self, source, *arguments):
        return self.browser.execute_script(source, *arguments)

    def errors(self):
        return [entry["message"] for entry in self.browser.get_log("browser")]


@contextlib.contextmanager
def open_page(url, folder):
    """Fails at its end if the browser has logged an error that Page.errors() has not taken."""
    with start_browser(folder) as browser:
        page = Page(browser, url, Path(folder))
        yield page
        errors = page.errors()
        assert not errors, errors
