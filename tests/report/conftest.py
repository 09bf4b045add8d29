import json
import os
import re
import shutil
import subprocess
import urllib.request

import pytest

ROWS = """return [...document.querySelectorAll('#rules tbody tr')].map(row => [
    [...row.querySelectorAll('code')].map(each => each.textContent),
    [...row.querySelectorAll('.number')].map(each => each.textContent),
    Boolean(row.querySelector('em'))])"""


class Browser:
    """A headless Chromium, used as a reader would use it."""

    def __init__(self, send):
        self.send = send

    def open(self, path, view="", width=1280):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.send("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=metrics)
        self.send("/url", url="about:blank")
        self.send("/url", url=path.as_uri() + view)

    def run(self, script, *arguments):
        return self.send("/execute/sync", script=script, args=arguments)

    def each(self, selector, what="each.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map(each => {what})"
        return self.run(script, selector)

    def text(self, selector):
        return " ".join(self.each(selector))

    def act(self, selector, action="click", **body):
        [element] = self.send("/element", using="css selector", value=selector).values()
        self.send(f"/element/{element}/{action}", **body)

    def press(self, selector, keys):
        self.act(selector, "value", text=keys)

    def paste(self, text):
        self.run("document.getElementById('search').select()")
        self.send("/goog/cdp/execute", cmd="Input.insertText", params={"text": text})

    def count(self):
        found = re.match(r"[\d,]+", self.text("#count"))
        return found and int(found[0].replace(",", ""))

    def rows(self):
        """Each as its items with the consequent last, its figures, and its mark of chance."""
        return self.run(ROWS)

    def in_view(self, selector):
        """For each element, whether all of it is in the window and nothing covers its middle."""
        return self.each(
            selector,
            """(box => box.top >= -1 && box.left >= 0 && box.right <= innerWidth
            && box.bottom <= innerHeight + 1 && each.contains(document.elementFromPoint(
                box.x + box.width / 2, box.y + box.height / 2)))(each.getBoundingClientRect())""",
        )


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("Chromium and its driver are not installed; see .ci/readers")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += [f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(
        ["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True
    ) as driver:
        try:
            started = next(line for line in driver.stdout if "successfully" in line)
            address = "http://127.0.0.1:{}/session".format(*re.findall(r"port (\d+)", started))

            def send(path, method="POST", **body):
                data = json.dumps(body).encode() if method == "POST" else None
                with opener.open(urllib.request.Request(address + path, data, method=method)) as r:
                    return json.load(r)["value"]

            options = {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}}
            address += "/" + send("", capabilities={"alwaysMatch": options})["sessionId"]
            yield Browser(send)
            send("", "DELETE")
        finally:
            driver.terminate()


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.send("/se/log", type="browser") == []
