"""Tools, resources, prompts, sessions and a client's own servers."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import swb

from .world import FIXTURE, World, say


class Calls(World):
    def test_a_result_has_its_text_and_says_whether_the_tool_failed(self):
        result = self.swb.call("fx.add", {"a": 18, "b": 24})
        self.assertEqual((result.text, result.is_error, result.structured), ("42", False, None))
        failure = self.swb.call("fx.fail")
        self.assertEqual((failure.text, failure.is_error), ("the disk is full", True))

    def test_lists_resources_and_prompts(self):
        self.assertIn("add", [tool["name"] for tool in self.swb.tools("fx")["tools"]])
        uri = self.swb.resources("fx")["resources"][0]["uri"]
        self.assertEqual(self.swb.read("fx", uri).text, f"the text of {uri}")
        name = self.swb.prompts("fx")["prompts"][0]["name"]
        [message] = self.swb.prompt(f"fx.{name}", {"topic": "eggs"})
        self.assertEqual(message["content"]["text"], "Tell me of eggs")

    def test_each_error_has_its_own_class(self):
        with self.assertRaises(swb.UnknownNameError):
            self.swb.call("fx.ad")
        with self.assertRaises(swb.UnknownMethodError):
            self.swb.request("no/such")
        with self.assertRaises(swb.InvalidArgumentsError) as wrong:
            self.swb.call("fx.add", {"a": 1})
        self.assertIn("fx.add(", wrong.exception.hint)
        with self.assertRaises(swb.ServerError) as refused:
            self.swb.call("fx.refuse")
        self.assertEqual(refused.exception.upstream["code"], -32050)
        with self.assertRaises(swb.OutcomeUnknownError):
            self.swb.call("fx.hang", timeout=0.05)

    def test_a_result_of_50_megabytes_arrives_whole(self):
        self.assertEqual(self.swb.call("fx.huge", {"size": 50_000_000}).text.count("x"), 50_000_000)

    def test_big_integers_keep_every_digit(self):
        self.assertEqual(self.swb.call("fx.add", {"a": 2**100, "b": 1}).text, str(2**100 + 1))
        members = f'"result": {{"content": [], "structuredContent": {{"n": 1{"0" * 5000}}}}}'
        self.assertTrue(self.swb.call("fx.raw", {"members": members}).structured["n"] == 10**5000)

    def test_random_texts_from_many_threads_each_come_back_to_their_sender(self):
        chance = random.Random(1)
        letters = 'a"\\\n\r\0\x1c\x85\u2028é蛋🥚{}'
        texts = ["".join(chance.choices(letters, k=chance.randrange(3**n))) for n in range(11)] * 20
        with ThreadPoolExecutor(16) as pool:
            echoes = pool.map(lambda text: self.swb.call("fx.echo", {"value": text}).text, texts)
            self.assertTrue(list(echoes) == texts)

    def test_what_cannot_be_sent_fails_alone(self):
        for value, error in [
            (float("nan"), ValueError),
            ("\ud800", ValueError),
            (object(), TypeError),
            ("x" * (64 << 20), swb.LimitError),
        ]:
            with self.assertRaises(error):
                self.swb.call("fx.echo", {"value": value})
        self.assertEqual(self.swb.call("fx.echo", {"value": Path("fine")}).text, "fine")

    def test_sessions_keep_their_own_state_until_they_are_closed(self):
        def count(session):
            return self.swb.call("fx.counter", session=session).text

        self.assertEqual([count("a"), count("a"), count("b")], ["1", "2", "1"])
        self.assertEqual(self.client(session="a").call("fx.counter").text, "3")
        self.swb.close_session("a")
        self.assertEqual([row["owner"] for row in self.swb.sessions()], ["b"])


class OwnServers(World):
    def test_they_start_in_the_programs_folder_with_their_variables(self):
        (self.home / "sub").mkdir()
        entry = {**self.fixture, "transport": "stdio", "args": [FIXTURE], "env": {"EGGS": "12"}}
        client = self.client({"here": {**entry, "cwd": None}, "below": {**entry, "cwd": "sub"}})
        self.assertEqual(client.call("here.cwd").text, str(self.home))
        self.assertEqual(client.call("below.cwd").text, str(self.home / "sub"))
        self.assertEqual(json.loads(client.call("here.env").text)["EGGS"], "12")

    def test_a_turn_is_offered_them_alone_unless_it_names_others(self):
        self.model.script = [say("Hello")]
        client = self.client({"mine": self.fixture})
        for asker, options, servers in [
            (client, {}, {"mine"}),
            (client, {"servers": ["fx"]}, {"fx"}),
            (client, {"servers": []}, set()),
            (self.client({}), {}, set()),
        ]:
            asker.ask("Hi", **options)
            self.assertEqual({name.split("_")[0] for name in self.model.offered()}, servers)

    def test_a_bad_entry_is_raised(self):
        client = self.client({"odd": {"transport": "websocket", "url": "ws://127.0.0.1:1"}})
        with self.assertRaisesRegex(swb.ConfigError, "odd"):
            client.tools()
