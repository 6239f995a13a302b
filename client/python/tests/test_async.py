"""What `AsyncClient` does in its own way."""

import asyncio
import threading
import unittest

import swb

from .world import World, call


class Async(World, unittest.IsolatedAsyncioTestCase):
    def setUp(self):
        super().setUp()
        self.swb = self.client(kind=swb.AsyncClient)

    async def test_far_more_calls_than_the_limit_each_get_their_own_reply(self):
        self.configure(limits={"requestsInFlight": 16})
        calls = (self.swb.call("fx.add", {"a": n, "b": 0}) for n in range(300))
        self.assertEqual([int(it.text) for it in await asyncio.gather(*calls)], list(range(300)))

    async def test_async_and_plain_functions_serve_as_tools_and_approvers(self):
        async def total(a: int) -> swb.ToolResult:
            return await self.swb.call("fx.add", {"a": a, "b": 1})

        def blocks_the_loop() -> bool:
            return threading.current_thread() is threading.main_thread()

        async def approve(_):
            return "once"

        self.model.script = [call("total", a=2), call("blocks_the_loop"), call("fx_counter")]
        turn = await self.swb.ask("Go", tools=[total, blocks_the_loop], approve=approve)
        self.assertEqual(turn.answer, "3; false; 1")

    async def test_a_function_that_raises_stop_iteration_does_not_hang_its_turn(self):
        def first() -> int:
            return next(iter([]))

        self.model.script = [call("first")]
        self.assertIn("StopIteration", (await self.swb.ask("Go", tools=[first], timeout=60)).answer)

    async def test_an_approvers_error_is_raised(self):
        self.model.script = [call("fx_counter")]
        with self.assertRaises(ZeroDivisionError):
            await self.swb.ask("Go", approve=lambda _: 1 / 0)

    async def test_cancelling_a_task_cancels_its_call(self):
        task = asyncio.create_task(self.swb.call("fx.hang"))
        await asyncio.to_thread(self.wait_for, "call")
        task.cancel()
        await asyncio.to_thread(self.wait_for, "cancelled")

    async def test_leaving_a_stream_cancels_the_turn(self):
        self.model.script = [call("fx_hang")]
        async for event in self.swb.stream("Hang"):
            if event["kind"] == "call":
                await asyncio.to_thread(self.wait_for, "call")
                break
        await asyncio.to_thread(self.wait_for, "cancelled")

    async def test_a_function_is_cancelled_with_its_turn(self):
        started, ended = asyncio.Event(), asyncio.Event()

        async def forever():
            started.set()
            try:
                await asyncio.Future()
            finally:
                ended.set()

        self.model.script = [call("forever")]
        turn = asyncio.create_task(self.swb.ask("Go", chat="c", tools=[forever]))
        await started.wait()
        await self.swb.cancel_chat("c")
        with self.assertRaises(swb.CancelledError):
            await turn
        await asyncio.wait_for(ended.wait(), 60)
