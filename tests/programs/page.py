"""Reads the page that --report writes."""

from html.parser import HTMLParser

VOID = {"meta"}
TAGS = VOID | {"html", "head", "title", "style", "body", "section", "div", "span", "p", "b", "i"}
TAGS |= {"h1", "h2", "h3", "small", "code", "table", "tr", "th", "td", "dl", "dt", "dd"}
TAGS |= {"svg", "rect", "path", "text"}


class Page(HTMLParser):
    """Fails unless the page is well nested, and has nothing that runs or fetches."""

    def __init__(self, path):
        super().__init__()
        self.open = []
        self.elements = []
        source = path.read_text(encoding="utf-8")
        assert "url(" not in source and "@import" not in source
        self.feed(source)
        assert not self.open, self.open

    def handle_starttag(self, tag, attrs):
        assert tag in TAGS, tag
        for name, value in attrs:
            assert name not in ("src", "href") and not name.startswith("on"), name
            assert "nan" not in value and "inf" not in value, value
        section = next((outer["id"] for outer in self.open if "id" in outer), None)
        element = {**dict(attrs), "tag": tag, "section": section, "text": ""}
        self.elements.append(element)
        if tag not in VOID:
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop()["tag"] == tag, tag

    def handle_data(self, data):
        for element in self.open:
            element["text"] += data

    def find(self, tag, section=None):
        return [
            element
            for element in self.elements
            if element["tag"] == tag and section in (None, element["section"])
        ]

    def texts(self, tag, section=None):
        return [element["text"] for element in self.find(tag, section)]
