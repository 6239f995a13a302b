"""One `swb rpc` process, which starts the daemon if need be and exits when the daemon stops."""

from __future__ import annotations

import contextlib
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from queue import SimpleQueue
from typing import Any

from . import wire
from .errors import UnreachableError

# The exit status which says that every request that reached the daemon has had its reply.
NOTHING_OWED = 3


class Bridge:
    def __init__(self, binary: str, cwd: str, env: Mapping[str, str]) -> None:
        # A group of its own keeps the terminal's Ctrl-C from ending the whole connection.
        apart: dict[str, Any] = {"start_new_session": True}
        if sys.platform == "win32":
            flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
            apart = {"creationflags": flags}
        pipe = subprocess.PIPE
        try:
            self._process: subprocess.Popen[bytes] = subprocess.Popen(
                [binary, "rpc"],
                bufsize=1 << 16,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                cwd=cwd,
                env=env,
                **apart,
            )
        except OSError as error:
            hint = "Put swb on PATH, or name it with SWB_BIN or `binary=`."
            raise UnreachableError(f"cannot run {binary}: {error}", hint) from error
        self._unwritten: SimpleQueue[bytes | None] = SimpleQueue()
        threading.Thread(target=self._write, name="swb-writer", daemon=True).start()

    def send(self, line: bytes) -> None:
        """Never blocks. A thread does the writing, so Ctrl-C cannot leave half a message."""
        self._unwritten.put(line)

    def messages(self) -> Iterator[dict[str, Any]]:
        assert self._process.stdout
        for line in self._process.stdout:
            # A process that is killed may leave its last line unfinished.
            if line.endswith(b"\n"):
                yield wire.decode(line)
        self._process.wait()

    def kill(self) -> None:
        self._process.kill()

    def finish(self) -> tuple[int, str]:
        """Ends the process, and returns its exit status and its last words."""
        assert self._process.stdout and self._process.stderr
        self.kill()
        self._unwritten.put(None)
        with self._process.stdout, self._process.stderr as errors:
            words = errors.read().decode(errors="replace").strip().removeprefix("error: ")
        return self._process.wait(), words

    def _write(self) -> None:
        assert self._process.stdin
        # The reader reports a process that has gone.
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            for line in iter(self._unwritten.get, None):
                pipe.write(line)
                pipe.flush()
