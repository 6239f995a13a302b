"""What needs no daemon: the generated types, the schemas of functions and finding the binary."""

import pickle
import re
import tempfile
import unittest
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import generate
import swb
from swb import binary, errors, types
from swb.schemas import shape_of
from swb.turn import WIRE_NAMES, AskOptions

from .world import PACKAGE, ROOT


class Protocol(unittest.TestCase):
    def test_the_generated_types_are_up_to_date(self):
        is_fresh = generate.TYPES.read_text(encoding="utf-8") == generate.generate()
        self.assertTrue(is_fresh, "Run: python3 client/python/generate.py")

    def test_each_kind_of_error_has_an_exported_class(self):
        self.assertEqual(set(errors.KINDS), set(get_args(types.ErrorKind)))
        self.assertLessEqual({kind.__name__ for kind in errors.KINDS.values()}, set(swb.__all__))

    def test_an_unknown_kind_is_internal_and_an_error_survives_pickling(self):
        error = errors.from_wire({"message": "Oh", "data": {"kind": "new", "hint": "Wait"}})
        copy = pickle.loads(pickle.dumps(error))
        self.assertEqual((type(copy), str(copy)), (swb.InternalError, "Oh\nWait"))

    def test_ask_has_an_option_for_each_param(self):
        options = {WIRE_NAMES.get(name, name) for name in AskOptions.__annotations__} - {"approve"}
        params = set(types.ChatsAskParams.__annotations__)
        self.assertEqual(options | {"question", "outputSchema"}, params)

    def test_the_version_is_the_daemons(self):
        files = [PACKAGE / "pyproject.toml", ROOT / "Cargo.toml"]
        ours, daemons = (re.search(r"^version = (.*)", it.read_text(), re.M)[1] for it in files)
        self.assertEqual(ours, daemons)


class Schemas(unittest.TestCase):
    def test_types_that_json_has(self):
        text = {"type": "string"}
        for annotation, schema in [
            (Any, {}),
            (list, {"type": "array"}),
            (list[str], {"type": "array", "items": text}),
            (dict[str, str], {"type": "object", "additionalProperties": text}),
            (str | None, {"anyOf": [text, {"type": "null"}]}),
            (Literal["a", "b"], {**text, "enum": ["a", "b"]}),
            (Literal["a", 1], {"enum": ["a", 1]}),
            (Annotated[str, "A name"], {**text, "description": "A name"}),
        ]:
            self.assertEqual(shape_of(annotation).schema, schema)

    def test_a_docstring_describes_the_tool_and_its_parameters(self):
        def google(eggs: "int", size=12):
            """Counts boxes.

            Args:
                eggs (int): How many
                    eggs: all of them.
                size: Eggs in a box.
            """

        def sphinx(eggs: int, size=12):
            """Counts boxes.

            :param int eggs: How many
                eggs: all of them.
            :param size: Eggs in a box.
            """

        properties = {
            "eggs": {"type": "integer", "description": "How many eggs: all of them."},
            "size": {"description": "Eggs in a box."},
        }
        for function in (google, sphinx):
            definition = swb.Tool(function).definition
            self.assertEqual(definition["description"], "Counts boxes.")
            self.assertEqual(definition["inputSchema"]["properties"], properties)
            self.assertEqual(definition["inputSchema"]["required"], ["eggs"])

    def test_the_model_cannot_replace_a_bound_argument(self):
        def orders(user: str, limit: int):
            return user, limit

        tool = swb.Tool(partial(orders, user="user-1"))
        self.assertEqual(list(tool.definition["inputSchema"]["properties"]), ["limit"])
        self.assertEqual((tool.name, tool({"limit": 3})), ("orders", ("user-1", 3)))
        self.assertRaises(KeyError, tool, {"user": "user-2", "limit": 3})


class Binary(unittest.TestCase):
    def test_the_program_of_the_same_wheel_is_found_through_its_record(self):
        with tempfile.TemporaryDirectory() as prefix:
            packages, program = Path(prefix, "lib/site-packages"), Path(prefix, "bin/swb")
            (packages / "swb-1.dist-info").mkdir(parents=True)
            self.assertIsNone(binary._installed_with(str(packages)))
            (packages / "swb-1.dist-info/RECORD").write_text("swb/a.py,,\n../../bin/swb,sha,0\n")
            program.parent.mkdir()
            program.touch()
            self.assertEqual(binary._installed_with(str(packages)), str(program))
