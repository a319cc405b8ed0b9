"""Writes docs/reference.md from the code: `make docs`."""

from pathlib import Path

from app.main import create_app
from app.settings import Settings

PAGE = Path(__file__).with_name("reference.md")
SHARED = ("roi", "bit_depth", "name", "replace", "classes", "backgrounds")
INTRODUCTION = """# Reference

Every setting, and every route that takes a form. `make docs` writes this page from the code; `/docs` on a running
service has the answers' schemas too.
"""


def reference():
    document = create_app(Settings()).openapi()
    schemas = document["components"]["schemas"]
    settings = Settings.model_json_schema()["properties"]
    shared, routes = {}, []
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            for body in operation.get("requestBody", {}).get("content", {}).values():
                form = schemas[body["schema"]["$ref"].rpartition("/")[2]]
                fields = form["properties"]
                shared = {name: fields[name] for name in SHARED if name in fields} | shared
                own = {name: field for name, field in fields.items() if name not in SHARED}
                also = ", ".join(f"`{name}`" for name in SHARED if name in fields)
                routes += [f"### {method.upper()} {path}", operation["description"].partition("\n\n")[0]]
                routes += [table(own, form.get("required", ())), *([f"Also {also}."] if also else [])]
    variables = table({f"KEENSIGHT_{name.upper()}": field for name, field in settings.items()})
    sections = ["## Settings", variables, "## Fields that many routes share", table(shared, ["name"]), "## Routes"]
    return "\n\n".join([INTRODUCTION.strip(), *sections, *routes]) + "\n"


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
    PAGE.write_text(reference())
