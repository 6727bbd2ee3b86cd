"""Two ways to use the console: in a real browser, and by sending its forms."""

import html
import re

from tests.service.server import ROOT, Client, until

RESPONSES, Q_MATRIX = ((ROOT / "examples" / name).read_text() for name in ("responses.csv", "q.csv"))


def class_of(names):
    """The example's first students, under these names."""
    header, *rows = RESPONSES.splitlines()
    quoted = ('"' + name.replace('"', '""') + '"' for name in names)
    return "\n".join([header, *(f"{name},{row.partition(',')[2]}" for name, row in zip(quoted, rows, strict=False))])


class Teacher:
    """Finds controls by the words on them, as a person or a screen reader does."""

    def __init__(self, browser, server, width):
        self.server, self.api, self.complaints = server, server.client(), []
        self.context = browser.new_context(base_url=server.url, viewport={"width": width, "height": 800})
        self.context.set_default_timeout(60_000)
        self.page = self.context.new_page()
        self.page.on("request", lambda sent: sent.url.startswith(server.url) or self.complaints.append(sent.url))
        self.page.on("pageerror", self.complaints.append)
        self.page.on("console", lambda said: "Security Policy" in said.text and self.complaints.append(said.text))

    def __enter__(self):
        self.page.goto("/")
        return self

    def __exit__(self, *_):
        self.context.close()
        assert not self.complaints

    def sign_in(self, key):
        self.fill("Your key", key)
        self.press("Sign in")
        self.api = self.server.client(key)

    def press(self, name):
        self._click(self.page.get_by_role("button", name=name, exact=True))

    def follow(self, name):
        self._click(self.page.get_by_role("link", name=name))

    def _click(self, control):
        control.first.click()
        self.page.wait_for_load_state()

    def fill(self, label, text):
        self.page.get_by_label(label).first.fill(text)

    def choose(self, label, option):
        self.page.get_by_label(label).first.select_option(label=option)

    def tick(self, label):
        self.page.get_by_label(label, exact=True).check()

    def drop(self, label, name, text):
        self.page.get_by_label(label).set_input_files({"name": name, "mimeType": "text/csv", "buffer": text.encode()})

    def download(self, name):
        with self.page.expect_download() as download:
            self.page.get_by_role("link", name=name, exact=True).click()
        return download.value.path().read_bytes()

    def arrive_at(self, end):
        """Wait while the page follows a job."""
        self.page.wait_for_url(f"**/{end}")

    @property
    def text(self):
        return self.page.inner_text("main")

    @property
    def students(self):
        return self.page.locator("table.class tbody th").all_inner_texts()

    def look(self):
        """The page must fit the window, name no setting, and have no serious fault of accessibility."""
        from axe_playwright_python.sync_playwright import Axe

        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), self.page.url
        assert "`" not in self.text
        found = Axe().run(self.page).response["violations"]
        serious = {each["id"]: each["nodes"][0]["html"] for each in found if each["impact"] in ("serious", "critical")}
        assert not serious, self.page.url


class Visitor(Client):
    """Keeps cookies, and sends each form with its token."""

    def __init__(self, server, key=None):
        super().__init__(server.url)
        self.session.headers["Accept"] = "text/html"
        if key:
            assert self.send("/sign-in", key=key).ok

    def token(self):
        return re.search(r'name="csrf_token" value="([^"]+)"', self.get("/").text)[1]

    def send(self, path, files=None, **fields):
        return self.post(path, data={"csrf_token": self.token(), **fields}, files=files)

    def upload(self, responses, q_matrix=Q_MATRIX):
        """The address of the new draft."""
        files = {"responses": ("quiz.csv", responses)} | ({"q_matrix": ("q.csv", q_matrix)} if q_matrix else {})
        return self.path_of(self.send("/", files))

    def diagnose(self, responses, q_matrix=Q_MATRIX, name="Quiz", **settings):
        """The address of the finished fit."""
        return self.finished(self.send(self.upload(responses, q_matrix), name=name, step="fit", **settings))

    def finished(self, reply):
        """The address of the job that this reply leads to, once it has ended."""
        assert reply.ok, text_of(reply)
        address = re.match("/work/[0-9a-f]+", self.path_of(reply))[0]
        until(lambda: "data-follow" not in self.get(address).text)
        return address

    def path_of(self, reply):
        return reply.url.removeprefix(self.url)

    def students(self, address, **query):
        reply = self.get(f"{address}/class", params=query)
        assert reply.ok, text_of(reply)
        return list(map(html.unescape, re.findall(r'<th scope="row"><a [^>]*>(.*?)</a>', reply.text)))


def text_of(reply):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", reply.text)).split())
