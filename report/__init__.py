"""A result as one HTML page that needs no network and no other file."""

import base64
import hashlib
import os
from importlib.resources import files
from xml.etree.ElementTree import tostring

from ..errors import UsageError
from ..export import Target, is_stream
from ..export.output import opened
from ..query.view import View
from . import sections
from .facts import gather
from .markup import tag


def write(view: View, path: Target) -> None:
    path = os.path.expanduser(path)
    if not path.lower().endswith((".html", ".htm")) and not is_stream(path):
        raise UsageError(f"The report is an HTML page, so end its name in .html, not {path}.")
    text = page(view)
    with opened(path) as file:
        file.write(text.encode())


def page(view: View) -> str:
    facts = gather(view)
    style, script = (
        files(__name__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("css", "js")
    )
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
    body = tag("body", tag("main", *sections.everything(facts)), tag("script", verbatim=script))
    html = tostring(tag("html", head, body, lang="en"), encoding="unicode", method="html")
    return f"<!DOCTYPE html>\n{html}\n"
