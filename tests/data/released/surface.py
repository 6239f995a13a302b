"""Prints what a build promises to keep: its commands, flags, methods, errors and config keys.

Usage: surface.py SWB CONFIG_SCHEMA. Each name gets a line, so two builds compare as sets of lines.
It starts a daemon, so run it with a private SWB_HOME.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def commands(swb: str, words: list[str]) -> Iterator[str]:
    page = subprocess.check_output([swb, *words, "--help"], text=True)
    name = " ".join(["swb", *words])
    yield f"command {name}"
    for short, long in re.findall(r"^ {2,6}(?:(-\w), )?(--[\w-]+)", page, re.MULTILINE):
        yield from (f"flag {name} {flag}" for flag in (short, long) if flag)
    listed = page.partition("\nCommands:\n")[2].partition("\n\n")[0]
    if not words:
        # The first page groups its commands by task, and completion lists them one to a line.
        listed = subprocess.check_output([swb, "complete", "swb "], text=True)
    for command in re.findall(r"^ {0,2}([a-z][\w-]*)", listed, re.MULTILINE):
        if command != "help":
            yield from commands(swb, [*words, command])


def protocol(swb: str) -> Iterator[str]:
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "rpc.discover"})
    reply = subprocess.check_output([swb, "rpc"], input=request + "\n", text=True)
    document = json.loads(reply)["result"]
    for method in document["methods"] + document["x-questions"] + document["x-notifications"]:
        name = method["name"]
        yield f"method {name}"
        for param in method["params"]:
            yield f"param {name} {resolve(document, param)['name']}"
        result = method.get("result", {}).get("schema")
        yield from (f"result {name} {key}" for key in keys(document, result))
    yield from (f"error {kind}" for kind in document["components"]["errors"])


def keys(document: Any, schema: Any, within: tuple[str, ...] = ()) -> Iterator[str]:
    """The dotted path of each property at any depth. `*` is a name that the user chooses."""
    if not isinstance(schema, dict):
        return
    if reference := schema.get("$ref"):
        if reference not in within:
            yield from keys(document, resolve(document, schema), (*within, reference))
    for name, inner in schema.get("properties", {}).items():
        yield name
        yield from (f"{name}.{key}" for key in keys(document, inner, within))
    yield from (f"*.{key}" for key in keys(document, schema.get("additionalProperties"), within))
    branches = [branch for word in ("anyOf", "oneOf", "allOf") for branch in schema.get(word, [])]
    for inner in [schema.get("items"), *branches]:
        yield from keys(document, inner, within)


def resolve(document: Any, item: Any) -> Any:
    if "$ref" not in item:
        return item
    for step in item["$ref"].split("/")[1:]:
        document = document[step]
    return document


def main(swb: str, schema_file: str) -> None:
    schema = json.loads(Path(schema_file).read_text())
    config = [f"config {key}" for key in keys(schema, schema)]
    print(*sorted({*commands(swb, []), *protocol(swb), *config}), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
