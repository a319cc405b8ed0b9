"""Writes docs/reference.md from the code: `make docs`."""

import re
from collections import defaultdict
from pathlib import Path

from app.main import create_app
from app.settings import Settings

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """# Reference

Every setting, and every route that takes a form. `make docs` writes this page from the code; `/docs` on a running
service has the answers' schemas too.
"""


def reference():
    document = create_app(Settings()).openapi()
    settings = {
        f"KEENSIGHT_{name.upper()}": field for name, field in Settings.model_json_schema()["properties"].items()
    }
    parts, first_seen = [INTRODUCTION.strip(), "## Settings", table(settings)], {}
    for path, methods in document["paths"].items():
        for operation in methods.values():
            for body in operation.get("requestBody", {}).get("content", {}).values():
                form = document["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]
                parts += section(path.removeprefix("/v1/"), operation["summary"], form, first_seen)
    return "\n\n".join(parts) + "\n"


def section(route, summary, form, first_seen):
    """A field is described where it first appears."""
    by_route = defaultdict(dict)
    for name, field in form["properties"].items():
        always_shown = name in ("image", "dataset", "model", "output")
        by_route[route if always_shown else first_seen.setdefault((name, str(field)), route)][name] = field
    own = table(by_route.pop(route), form.get("required", ()))
    others = [
        f"As for [{other}](#{re.sub('[/{}]', '', other)}): `{'`, `'.join(names)}`." for other, names in by_route.items()
    ]
    return [f"## {route}", summary, own, *(["\n".join(others)] if others else [])]


def table(fields, required=()):
    rows = ["| Name | Values | Default | |", "|---|---|---|---|"]
    for name, field in fields.items():
        default = "required" if name in required else text(field.get("default"))
        description = " ".join(field["description"].split()).replace("|", r"\|")
        rows.append(f"| `{name}` | {values(field | field.get('anyOf', [{}])[0])} | {default} | {description} |")
    return "\n".join(rows)


def values(field):
    low, high = (field.get(bound, field.get(f"exclusive{bound.title()}")) for bound in ("minimum", "maximum"))
    if "enum" in field:
        return ", ".join(map(text, field["enum"]))
    if low is not None and high is not None:
        return f"{text(low)} to {text(high)}"
    if field.get("items", field).get("format") == "binary":
        return "files" if "items" in field else "file"
    return {"string": "text", "array": "list"}.get(field["type"], field["type"])


def text(value):
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, int | float) else value or ""


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
