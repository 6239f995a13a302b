"""Restarts, cancellation, limits and the life of the child process."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import swb

from .world import World, call, wait_until


class Connection(World):
    def test_after_a_restart_the_next_request_has_the_same_servers_and_profile(self):
        self.configure(profiles={"sums": ["*.add"]})
        client = self.client({"mine": self.fixture}, profile="sums")
        for _ in range(2):
            self.assertEqual(client.call("mine.add", {"a": 1, "b": 2}).text, "3")
            with self.assertRaises((swb.NotPermittedError, swb.UnknownNameError)):
                client.call("mine.counter")
            self.command("daemon", "stop")

    def test_a_call_in_flight_when_the_daemon_dies_is_not_repeated(self):
        pid = self.swb.request("daemon/status")["daemon"]["pid"]
        with ThreadPoolExecutor() as pool:
            hanging = pool.submit(self.swb.call, "fx.hang")
            self.wait_for("call")
            os.kill(pid, signal.SIGKILL)
            self.assertIsInstance(hanging.exception(), swb.OutcomeUnknownError)
        self.assertEqual(self.swb.call("fx.counter").text, "1")
        self.assertEqual(self.count("call"), 2)

    def test_a_request_that_was_still_held_goes_to_the_next_daemon(self):
        self.configure(limits={"requestsInFlight": 1})
        pid = self.swb.request("daemon/status")["daemon"]["pid"]
        with ThreadPoolExecutor() as pool:
            hanging = pool.submit(self.swb.call, "fx.hang")
            self.wait_for("call")
            held = pool.submit(self.swb.call, "fx.counter")
            wait_until(lambda: self.swb._connection._held)
            os.kill(pid, signal.SIGKILL)
            self.assertIsInstance(hanging.exception(), swb.OutcomeUnknownError)
            self.assertEqual(held.result().text, "1")

    def test_more_turns_than_the_limit_may_each_use_the_client_from_a_function(self):
        self.configure(limits={"requestsInFlight": 4})

        def total() -> str:
            return self.swb.call("fx.add", {"a": 1, "b": 2}).text

        self.model.script = [call("total")]
        with ThreadPoolExecutor(12) as pool:
            turns = [pool.submit(self.swb.ask, "Sum", tools=[total]) for _ in range(12)]
            self.assertEqual([turn.result().answer for turn in turns], ["3"] * 12)

    def test_ctrl_c_cancels_the_call_and_keeps_the_connection(self):
        program = f"""if True:
            import signal, swb
            # A test run that was started in the background ignores this signal.
            signal.signal(signal.SIGINT, signal.default_int_handler)
            client = swb.Client({{"mine": {self.fixture!r}}})
            client.call("mine.counter")
            try:
                client.call("mine.hang")
            except KeyboardInterrupt:
                print(client.call("mine.counter").text)
        """
        options = {"env": self.env, "cwd": self.home, "start_new_session": True, "text": True}
        with subprocess.Popen([sys.executable, "-c", program], stdout=-1, **options) as process:
            self.wait_for("call", 2)
            os.killpg(process.pid, signal.SIGINT)
            self.assertEqual(process.stdout.read(), "2\n")
        self.wait_for("cancelled")

    def test_leaving_a_stream_cancels_the_turn(self):
        self.model.script = [call("fx_hang")]
        for event in self.swb.stream("Hang"):
            if event["kind"] == "call":
                self.wait_for("call")
                break
        self.wait_for("cancelled")

    def test_closing_ends_the_open_requests(self):
        with ThreadPoolExecutor() as pool:
            hanging = pool.submit(self.swb.call, "fx.hang")
            self.wait_for("call")
            self.swb.close()
            self.assertIsInstance(hanging.exception(), swb.OutcomeUnknownError)
        self.wait_for("cancelled")
        self.assertRaisesRegex(RuntimeError, "closed", self.swb.tools)

    def test_a_forked_child_gets_a_connection_of_its_own(self):
        program = """if True:
            import os, swb
            client = swb.Client()
            client.call("fx.counter")
            if os.fork():
                os.wait()
            print(client.call("fx.counter").text)
        """
        self.assertEqual(self.output(sys.executable, "-c", program), "2\n3\n")

    def test_a_binary_that_is_missing_or_fails_is_unreachable(self):
        with self.assertRaisesRegex(swb.UnreachableError, "SWB_BIN"):
            self.client(binary=self.home / "absent").tools()
        broken = self.home / "broken"
        broken.write_text("#!/bin/sh\necho 'error: no room for a socket' >&2; exit 2")
        broken.chmod(0o755)
        with self.assertRaisesRegex(swb.UnreachableError, "^no room for a socket$"):
            self.client(binary=broken).tools()

    def test_a_plain_script_loads_neither_asyncio_nor_pydantic(self):
        self.model.script = [call("double", numbers=[21])]
        program = """if True:
            import sys, swb
            def double(numbers: list[int]) -> int:
                return 2 * numbers[0]
            print(swb.Client().ask("Double", tools=[double]).answer)
            print({"asyncio", "pydantic", "swb.types"} & sys.modules.keys())
        """
        self.assertEqual(self.output(sys.executable, "-c", program), "42\nset()\n")
