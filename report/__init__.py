"""A result as one HTML page that needs no network and no other file."""

import base64
import hashlib
import os
from importlib.resources import files
from xml.etree.ElementTree import tostring

from .. import __version__
from ..errors import UsageError
from ..export import Target, is_stream
from ..export.output import opened
from ..query.view import View
from .answer import summary_section
from .explorer import explorer
from .facts import gather
from .markup import tag
from .scope import header
from .sections import background

_SCRIPTS = ("rules.js", "search.js", "plot.js", "page.js")


def write(view: View, path: Target) -> None:
    path = os.path.expanduser(path)
    if not path.lower().endswith((".html", ".htm")) and not is_stream(path):
        raise UsageError(f"The report is an HTML page, so end its name in .html, not {path}.")
    text = page(view)
    with opened(path) as file:
        file.write(text.encode())


def page(view: View) -> str:
    facts, folder = gather(view), files(__name__)
    style = folder.joinpath("page.css").read_text("utf-8")
    script = "\n".join(folder.joinpath(name).read_text("utf-8") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    policy += f"script-src 'sha256-{digest}'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"Rules in {facts.source}"),
        tag("link", rel="icon", href="data:,"),
        tag("style", verbatim=style),
    )
    main = tag("main", header(facts), summary_section(facts))
    main.extend([explorer(facts)] if facts.rules else [])
    main.extend([*background(facts.stored), tag("footer", f"RuleVault {__version__}")])
    body = tag("body", main, *[tag("script", verbatim=script)] * bool(facts.rules))
    html = tostring(tag("html", head, body, lang="en"), encoding="unicode", method="html")
    return f"<!DOCTYPE html>\n{html}\n"
