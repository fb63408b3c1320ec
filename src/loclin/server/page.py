"""The OpenAPI description as one page that loads nothing, with a form to try each route."""

import base64
import hashlib
import json
from html import escape
from typing import Any

_SCRIPT = """
for (const form of document.forms) form.onsubmit = async event => {
  event.preventDefault();
  const reply = await fetch(form.dataset.path, {
    method: form.dataset.method,
    body: form.elements.body?.value,
    headers: {"Content-Type": "application/json", Authorization: "Bearer " + token.value},
  });
  form.elements.reply.value = reply.status + " " + await reply.text();
};
"""
_STYLE = """
body { font: 16px/1.5 system-ui; max-width: 48em; margin: 2em auto; padding: 0 1em }
textarea, output { display: block; width: 100%; font: 14px monospace; overflow-wrap: anywhere }
output { white-space: pre-wrap }
"""
_SCRIPT_DIGEST = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; connect-src 'self'; frame-ancestors 'none'; "
    f"style-src 'unsafe-inline'; script-src 'sha256-{_SCRIPT_DIGEST}'"
}


def page(openapi: dict[str, Any]) -> str:
    def fields(heading: str, message: dict[str, Any]) -> tuple[str, Any]:
        schema = message["content"]["application/json"]["schema"]
        named = openapi["components"]["schemas"][schema["$ref"].rpartition("/")[2]]["properties"]
        items = (
            f"<li><code>{n}</code>: {escape(field['description'])}" for n, field in named.items()
        )
        return f"<h3>{heading}</h3><ul>{''.join(items)}</ul>", schema.get("examples")

    parts = []
    for path, methods in openapi["paths"].items():
        for method, route in methods.items():
            parts.append(f"<h2>{method.upper()} {path}</h2><p>{escape(route['description'])}</p>")
            box = ""
            if "requestBody" in route:
                request, examples = fields("Request", route["requestBody"])
                text = escape(json.dumps(examples[0], ensure_ascii=False))
                box = f"<textarea name=body rows=4 aria-label=Body>{text}</textarea>"
                parts.append(request)
            if "application/json" in (answer := route["responses"]["200"])["content"]:
                parts.append(fields("Answer", answer)[0])
            # The path is relative, since a proxy may serve the routes under a prefix.
            parts.append(
                f"<form data-path=.{path} data-method={method}>{box}"
                "<button>Send</button><output name=reply></output></form>"
            )
    return (
        f"<!doctype html><html lang=en><meta charset=utf-8><title>loclin</title>"
        f"<style>{_STYLE}</style><h1>loclin {openapi['info']['version']}</h1>"
        "<p>The full description is <a href=openapi.json>openapi.json</a>.</p>"
        "<label>Token, if the service has one <input id=token type=password></label>"
        f"{''.join(parts)}<script>{_SCRIPT}</script>"
    )
