"""Uses a daemon through a real ssh and sshd. Usage: check.py OPENSSH_PREFIX SWB

The account that logs in exists only for these processes (nss_wrapper), so its home is a temporary
folder and nobody's own keys, start-up files or daemon are touched.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]
DEADLINE = 90
NOBODY = 65534
HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "laptop", "version": "1"},
}
ADD = {"a": 18, "b": 24}


def main(prefix: Path, swb: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="swb-", dir="/tmp") as folder:
        home = Path(folder)
        remote_swb = home / ".cargo/bin/swb"
        remote_swb.parent.mkdir(parents=True)
        shutil.copy(swb, remote_swb)
        # The checkout may be in a folder that only root can enter.
        prefix = shutil.copytree(prefix, home / "openssh", symlinks=True)
        if os.getuid() == 0:
            give_up_root(home)
        try:
            with sshd(prefix, home) as ssh:
                check(ssh)
        finally:
            subprocess.run([remote_swb, "daemon", "stop"], env={"HOME": folder}, check=True)
    print("swb mcp and swb rpc work through SSH.")


def check(ssh: list[str]) -> None:
    def ask(command: str, *messages: Json) -> subprocess.CompletedProcess[str]:
        lines = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
        words = [*ssh, f".cargo/bin/swb {command}"]
        return subprocess.run(words, input=lines, text=True, capture_output=True, timeout=DEADLINE)

    def result(command: str, *messages: Json) -> Any:
        done = ask(command, *messages)
        assert done.returncode == 0, done
        return json.loads(done.stdout.splitlines()[-1])["result"]

    absent = ask("status")
    assert absent.returncode == 3, absent

    # This starts the daemon, and would hang if the daemon held on to the SSH channel.
    call = {"id": 1, "method": "tools/call", "params": {"name": "demo.add", "arguments": ADD}}
    assert result("rpc", call)["content"][0]["text"] == "42"

    status = {"id": 1, "method": "daemon/status"}
    before = result("rpc", status)
    answer = result(
        "mcp",
        {"id": 0, "method": "initialize", "params": HELLO},
        {"method": "notifications/initialized"},
        {"id": 1, "method": "tools/call", "params": {"name": "demo_add", "arguments": ADD}},
    )
    assert answer["content"][0]["text"] == "42", answer

    after = result("rpc", status)
    assert after["daemon"]["pid"] == before["daemon"]["pid"], "the daemon ended with a login"
    assert after["servers"][0]["pid"] == before["servers"][0]["pid"], "the server was not shared"
    assert after["servers"][0]["calls"] == 2, after


def give_up_root(home: Path) -> None:
    """As root, sshd would need an account and a folder of its own on the system."""
    for path in [home, *home.rglob("*")]:
        os.lchown(path, NOBODY, NOBODY)
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)


@contextmanager
def sshd(prefix: Path, home: Path) -> Iterator[list[str]]:
    """Runs a server that knows one key, and yields the ssh command that reaches it."""
    (home / "passwd").write_text(f"remote:*:{os.getuid()}:{os.getgid()}::{home}:/bin/sh\n")
    (home / "group").write_text(f"remote:*:{os.getgid()}:\n")
    account = {
        "LD_PRELOAD": f"{prefix}/lib/libnss_wrapper.so",
        "NSS_WRAPPER_PASSWD": f"{home}/passwd",
        "NSS_WRAPPER_GROUP": f"{home}/group",
    }
    for key in ["host", "user"]:
        keygen = [f"{prefix}/bin/ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key]
        subprocess.run(keygen, cwd=home, env=account, check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (home / "known").write_text(f"[127.0.0.1]:{port} {(home / 'host.pub').read_text()}")
    (home / "sshd_config").write_text(
        f"""ListenAddress 127.0.0.1:{port}
        HostKey {home}/host
        AuthorizedKeysFile {home}/user.pub
        AuthenticationMethods publickey
        DisableForwarding yes
        PidFile none
        SshdAuthPath {prefix}/libexec/sshd-auth
        SshdSessionPath {prefix}/libexec/sshd-session
        """
    )
    (home / "ssh_config").write_text(
        f"""Host devbox
        HostName 127.0.0.1
        Port {port}
        IdentityFile {home}/user
        IdentityAgent none
        UserKnownHostsFile {home}/known
        """
    )
    start = [f"{prefix}/bin/sshd", "-D", "-e", "-f", f"{home}/sshd_config"]
    with subprocess.Popen(start, cwd=home, env=account, stderr=subprocess.PIPE) as server:
        try:
            assert server.stderr
            said = server.stderr.readline()
            assert said.startswith(b"Server listening"), said
            ssh = [f"{prefix}/bin/ssh", "-F", f"{home}/ssh_config", "-T", "-o", "BatchMode=yes"]
            yield ["env", "-i", *(f"{k}={v}" for k, v in account.items()), *ssh, "devbox"]
        finally:
            server.terminate()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
