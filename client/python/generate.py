"""Writes swb/types.py from docs/openrpc.json. Run it after the protocol has changed."""

import json
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
DOCUMENT = HERE / "../../docs/openrpc.json"
TYPES = HERE / "swb/types.py"

HEADER = '''"""The protocol's messages as typed dicts. Written by generate.py, so do not edit it."""

# ruff: noqa: E501
# fmt: off

from __future__ import annotations

from typing import Any, Literal, TypeAlias, TypedDict'''
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}

Schema = dict[str, Any]


def generate() -> str:
    document = json.loads(DOCUMENT.read_text(encoding="utf-8"))
    schemas: dict[str, Schema] = dict(document["components"]["schemas"])
    methods = document["methods"] + document["x-questions"]
    for method in methods:
        schemas[f"{class_name(method['name'])}Params"] = params_of(method)

    classes, aliases = [], []
    for name, schema in schemas.items():
        if "properties" in schema:
            classes.append(typed_dict(name, schema))
        elif "properties" in schema.get("oneOf", [{}])[0]:
            variants = {
                class_name(variant["properties"]["kind"]["const"]) + name: variant
                for variant in schema["oneOf"]
            }
            classes += [typed_dict(*variant) for variant in variants.items()]
            aliases.append(f"{name}: TypeAlias = {' | '.join(variants)}")
        else:
            aliases.append(f"{name}: TypeAlias = {annotation(schema)}")
    names = [method["name"] for method in document["methods"]]
    aliases.append(f"Method: TypeAlias = {literal(names)}")
    return "\n\n\n".join([HEADER, *classes, "\n".join(aliases)]) + "\n"


def params_of(method: Schema) -> Schema:
    # The one param that is a reference is `progressToken`, which the client supplies.
    params = [param for param in method["params"] if "name" in param]
    return {
        "description": method["summary"],
        "properties": {param["name"]: param["schema"] for param in params},
        "required": [param["name"] for param in params if param["required"]],
    }


def typed_dict(name: str, schema: Schema) -> str:
    """Python 3.10 has no `NotRequired`, so the required keys of a mixed dict go in a base class."""
    fields = schema["properties"]
    required = {key: field for key, field in fields.items() if key in schema.get("required", [])}
    optional = {key: field for key, field in fields.items() if key not in required}
    if not optional:
        return class_text(f"{name}(TypedDict)", schema, required)
    if not required:
        return class_text(f"{name}(TypedDict, total=False)", schema, optional)
    base = class_text(f"_{name}(TypedDict)", {}, required)
    return f"{base}\n\n\n{class_text(f'{name}(_{name}, total=False)', schema, optional)}"


def class_text(heading: str, schema: Schema, fields: dict[str, Schema]) -> str:
    lines = docstring(schema)
    for key, field in fields.items():
        lines += [f"{key}: {annotation(field)}", *docstring(field)]
    return "\n    ".join([f"class {heading}:", *lines])


def docstring(schema: Schema) -> list[str]:
    text = " ".join(schema.get("description", "").split())
    return [f'""{json.dumps(text, ensure_ascii=False)}""'] if text else []


def annotation(schema: Schema) -> str:
    match schema:
        case {"$ref": reference}:
            return str(reference.rpartition("/")[2])
        case {"const": value}:
            return literal([value])
        case {"enum": values}:
            return literal(values)
        case {"oneOf": parts}:
            return literal(
                [value for part in parts for value in part.get("enum") or [part["const"]]]
            )
        case {"anyOf": parts} | {"allOf": [_] as parts}:
            return " | ".join(map(annotation, parts))
        case {"type": [*kinds]}:
            return " | ".join(annotation({**schema, "type": kind}) for kind in kinds)
        case {"type": "array", "items": [*items]}:
            return f"tuple[{', '.join(map(annotation, items))}]"
        case {"type": "array", "items": item}:
            return f"list[{annotation(item)}]"
        case {"type": "object"}:
            return f"dict[str, {annotation(schema.get('additionalProperties') or {})}]"
        case {"type": kind}:
            return SCALARS[kind]
    return "Any"


def literal(values: list[str]) -> str:
    return f"Literal{json.dumps(values)}"


def class_name(name: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in name.replace(".", "/").split("/"))


if __name__ == "__main__":
    TYPES.write_text(generate(), encoding="utf-8", newline="\n")
