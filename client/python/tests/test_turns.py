"""`ask` and `stream`: the program's functions, structured answers, approvals and chats."""

import threading
from dataclasses import dataclass
from datetime import date
from functools import partial

from pydantic import BaseModel, Field, field_validator

import swb

from .world import World, call, say, wait_until


class Order(BaseModel):
    eggs: int

    @field_validator("eggs")
    @classmethod
    def fills_its_boxes(cls, eggs):
        assert eggs % 12 == 0, "a box is not full"
        return eggs


@dataclass
class Delivery:
    day: date
    order: Order


class Functions(World):
    def test_a_function_runs_on_the_asking_thread_and_may_ask_in_turn(self):
        def boxes(eggs: int) -> dict:
            self.assertIs(threading.current_thread(), threading.main_thread())
            self.model.script = [say("twelve")]
            return {"content": eggs // 12, "of": self.swb.ask("How big is a box?").answer}

        self.model.script = [call("boxes", eggs=96)]
        answer = self.swb.ask("How many?", tools=[boxes]).answer
        self.assertEqual(answer, '{"content": 8, "of": "twelve"}')

    def test_an_exception_goes_to_the_model(self):
        def boxes():
            raise LookupError("no boxes left")

        self.model.script = [call("boxes")]
        self.assertIn("LookupError: no boxes left", self.swb.ask("Go", tools=[boxes]).answer)

    def test_arguments_arrive_as_their_annotated_types(self):
        def postpone(delivery: Delivery) -> Delivery:
            return Delivery(delivery.day.replace(day=2), delivery.order)

        self.model.script = [call("postpone", delivery={"day": "2030-01-01", "order": {"eggs": 0}})]
        answer = self.swb.ask("Go", tools=[postpone]).answer
        self.assertEqual(answer, '{"day": "2030-01-02", "order": {"eggs": 0}}')

    def test_a_whole_number_with_a_point_arrives_as_an_int(self):
        def show(n: int, rows: dict[str, list[int | None]], x: int | float) -> str:
            return repr((n, rows, x))

        self.model.script = [call("show", n=3.0, rows={"a": [1.0, None]}, x=2.0)]
        self.assertEqual(self.swb.ask("Go", tools=[show]).answer, "(3, {'a': [1, None]}, 2.0)")
        self.model.script = [call("final_answer", value=3.0)]
        self.assertIs(type(self.swb.ask("Go", output=int).output), int)

    def test_a_pydantic_field_as_a_default_describes_its_parameter(self):
        def pack(eggs: int = Field(description="How many", gt=0), size: int = Field(12)) -> int:
            return eggs // size

        schema = swb.Tool(pack).definition["inputSchema"]
        eggs = {"type": "integer", "exclusiveMinimum": 0, "description": "How many"}
        self.assertEqual((schema["required"], schema["properties"]["eggs"]), (["eggs"], eggs))
        self.model.script = [call("pack", eggs=96), call("pack", eggs=96, size=6)]
        self.assertEqual(self.swb.ask("Go", tools=[pack]).answer, "8; 16")

    def test_only_the_types_that_the_model_sees_must_be_known(self):
        def find(store: "Store", day: "date") -> "Frame": ...  # noqa: F821

        schema = swb.Tool(partial(find, store=None)).definition["inputSchema"]
        self.assertEqual(schema["properties"], {"day": {"type": "string", "format": "date"}})
        self.assertRaisesRegex(TypeError, "store of the tool find", swb.Tool, find)

    def test_a_class_has_the_types_of_its_members(self):
        for kind, key, expected in [(Order, "eggs", "integer"), (Delivery, "day", "string")]:
            schema = swb.Tool(kind).definition["inputSchema"]
            self.assertEqual(schema["properties"][key]["type"], expected)

    def test_a_result_that_is_not_unicode_still_arrives(self):
        def names() -> list[str]:
            return ["caf\udce9.txt"]

        self.model.script = [call("names")]
        self.assertEqual(self.swb.ask("Go", tools=[names]).answer, '["caf?.txt"]')

    def test_an_async_function_or_a_wrong_option_is_a_type_error_before_the_turn(self):
        async def boxes():
            return 8

        self.model.script = [call("boxes")]
        self.assertRaisesRegex(TypeError, "AsyncClient", self.swb.ask, "Go", tools=[boxes])
        self.assertRaisesRegex(TypeError, "no_tool", self.swb.ask, "Go", no_tool=True)
        self.assertRaisesRegex(TypeError, "AsyncClient", self.swb.ask, "Go", approve=boxes)
        self.assertRaisesRegex(TypeError, "takes a list", self.swb.ask, "Go", files="order.txt")
        self.assertEqual(self.model.requests, [])


class Answers(World):
    def test_output_takes_a_model_another_type_or_a_schema(self):
        delivery = Delivery(date(2030, 1, 1), Order(eggs=12))
        for output, text, value in [
            (Order, '{"eggs": 96}', Order(eggs=96)),
            (Delivery, '{"day": "2030-01-01", "order": {"eggs": 12}}', delivery),
            (list[int], "[1, 2]", [1, 2]),
            ({"type": "object", "required": ["a"]}, '{"a": null}', {"a": None}),
        ]:
            self.model.script = [say(text)]
            self.assertEqual(self.swb.ask("Go", output=output, no_tools=True).output, value)

    def test_a_value_that_does_not_fit_is_raised_with_its_turn(self):
        for text, reason in [('{"eggs": "many"}', "invalid_output"), ('{"eggs": 5}', "stop")]:
            self.model.script = [say(text)] * 3
            with self.assertRaises(swb.ModelError) as caught:
                self.swb.ask("Go", output=Order, no_tools=True)
            self.assertEqual(caught.exception.turn.finish_reason, reason)

    def test_an_answer_that_is_not_whole_is_raised(self):
        self.model.script = [say("The order is", finish="length")]
        with self.assertRaises(swb.IncompleteAnswerError) as cut:
            list(self.swb.stream("Go"))
        self.assertEqual(cut.exception.turn.answer, "The order is")
        self.model.script = [call("fx_pid")]
        with self.assertRaisesRegex(swb.IncompleteAnswerError, "max_rounds"):
            self.swb.ask("Go", max_rounds=1)

    def test_a_timeout_ends_the_turn(self):
        self.model.script = [call("fx_hang")]
        with self.assertRaises(swb.UnreachableError) as late:
            self.swb.ask("Go", timeout=0.5)
        self.assertEqual(late.exception.turn.finish_reason, "timeout")

    def test_a_stream_gives_events_and_then_the_result(self):
        self.model.script = [call("fx_add", a=3, b=5)]
        stream = self.swb.stream("Go")
        events = [event for event in stream if event["kind"] in ("call", "text")]
        self.assertEqual([event.get("tool") or event["delta"] for event in events], ["add", "8"])
        self.assertEqual(stream.result.answer, "8")
        self.assertRaisesRegex(RuntimeError, "only once", list, stream)

    def test_files_and_history_reach_the_model(self):
        (self.home / "order.txt").write_text("96 eggs")
        self.model.script = [say("One"), say("Two")]
        first = self.swb.ask("Read", files=[self.home / "order.txt", ("note.txt", b"by noon")])
        self.assertEqual(self.swb.ask("Again", messages=first.messages).answer, "Two")
        self.assertRegex(str(self.model.requests[-1]["messages"]), "96 eggs.*by noon")

    def test_a_chat_is_stored_and_its_usage_counted(self):
        self.model.script = [say("One"), say("Two")]
        self.assertEqual([self.swb.ask("Go", chat="c").answer for _ in "12"], ["One", "Two"])
        self.assertEqual(self.swb.chat("c", last=1)["messages"][0]["content"], "Two")
        self.assertEqual([chat["name"] for chat in self.swb.chats()], ["c"])
        [client] = self.swb.usage(since=3600)["clients"]
        self.assertEqual((client["name"], client["outputTokens"]), ("python", 10))
        self.swb.delete_chat("c")
        self.assertEqual(self.swb.chats(), [])


class Approvals(World):
    def setUp(self):
        super().setUp()
        self.model.script = [call("fx_counter")]

    def test_a_call_runs_only_if_something_approves_it(self):
        self.assertIn("declined", self.swb.ask("Go", approve=lambda _: False).answer)
        unasked = self.swb.ask("Go")
        self.assertIn("nobody to ask", unasked.answer)
        self.assertIn("fx.counter", unasked.problems[0]["message"])
        ways = [{"approve": lambda it: it["tool"] == "counter"}, {"allow": ["fx.*"]}, {"yes": True}]
        self.assertEqual([self.swb.ask("Go", **way).answer for way in ways], ["1", "2", "3"])

    def test_a_callback_that_fails_or_gives_no_decision_approves_nothing(self):
        self.assertRaises(ZeroDivisionError, self.swb.ask, "Go", approve=lambda _: 1 / 0)
        self.assertRaises(TypeError, self.swb.ask, "Go", approve=lambda _: "sure")
        self.assertEqual(self.swb.call("fx.counter").text, "1")

    def test_a_detached_turn_waits_in_the_queue_for_another_client(self):
        with self.client() as starter:
            self.assertEqual(starter.ask("Go", chat="c", detach=True).finish_reason, "detached")
        [waiting] = wait_until(self.swb.approvals)
        self.assertRaises(swb.BusyError, self.swb.ask, "Go", chat="c")
        texts = []
        for event in self.swb.follow("c"):
            if event["kind"] == "waiting":
                self.swb.answer_approval(waiting["id"], True)
            texts.append(event.get("delta", ""))
        self.assertEqual(("".join(texts), self.swb.wait("c")["finishReason"]), ("1", "stop"))

    def test_a_detached_turn_can_be_cancelled(self):
        self.swb.ask("Go", chat="c", detach=True)
        wait_until(self.swb.approvals)
        self.assertEqual(self.swb.cancel_chat("c")["finishReason"], "cancelled")
