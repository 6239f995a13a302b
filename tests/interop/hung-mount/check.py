"""For each way that the config can name a disk: hang that disk, then edit and restart."""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SWB = sys.argv[1]
DEMO = {"command": SWB, "args": ["demo-server"]}
ADD = ["a=18", "b=24"]
libc = ctypes.CDLL(None, use_errno=True)

# What each way adds to the config, with NAS for the disk, and whether a reload reports the hang.
WAYS = {
    "an import": ({"imports": ["NAS/mcp.json"]}, True),
    "envFile": ({"mcpServers": {"far": {**DEMO, "envFile": "NAS/team.env"}}}, True),
    "${file:}": ({"mcpServers": {"far": {**DEMO, "env": {"K": "${file:NAS/team.env}"}}}}, True),
    "watch": ({"mcpServers": {"far": {**DEMO, "watch": ["NAS"]}}}, True),
    "a shared editor": ({}, True),
    "a command": ({"mcpServers": {"far": {"command": "NAS/server --stdio"}}}, False),
    "a folder": ({"mcpServers": {"far": {**DEMO, "cwd": "NAS"}}}, False),
    "a project": ({"projects": {"NAS/project": {"mcpServers": {"far": DEMO}}}}, False),
}


def hang(folder):
    """Covers the folder with a FUSE mount that nobody serves. Returns its device."""
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0"
    if libc.mount(b"nas", bytes(folder), b"fuse", 0, options.encode()):
        raise OSError(ctypes.get_errno(), "cannot mount")
    return device


def check(way, home):
    addition, is_reported = WAYS[way]
    nas = home / (".cursor" if way == "a shared editor" else "nas")
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "SWB_HOME": str(home / "swb")}

    def swb(*words, status=0):
        run = subprocess.run(
            [SWB, *words], env=env, cwd=home, capture_output=True, text=True, timeout=60
        )
        output = run.stdout + run.stderr
        assert run.returncode == status, f"{way}: swb {words} gave {run.returncode}: {output}"
        return output

    (nas / "project").mkdir(parents=True)
    (nas / "team.env").write_text("A=1\n")
    theirs = {"command": "env", "args": [SWB, "demo-server"]}
    (nas / "mcp.json").write_text(json.dumps({"mcpServers": {"theirs": theirs}}))
    config = json.loads(json.dumps(addition).replace("NAS", str(nas)))
    config.setdefault("mcpServers", {}).update(near=DEMO, other=DEMO)
    (home / "swb").mkdir()
    (home / "swb/config.json").write_text(json.dumps(config))
    if way == "a shared editor":
        swb("install", "cursor", "--share", "--yes")
    swb("call", "near.add", *ADD)

    device = hang(nas)
    try:
        swb("disable", "near")
        swb("call", "near.add", *ADD, status=2)
        report = swb("reload", status=2 if is_reported else 0)
        assert (str(nas) in report) == is_reported, f"{way}: {report}"
        swb("daemon", "restart")
        assert swb("call", "other.add", *ADD).strip() == "42"
    finally:
        os.close(device)
        libc.umount2(bytes(nas), 2)
    swb("reload")
    swb("daemon", "stop")
    print(f"ok: {way}")


with tempfile.TemporaryDirectory() as root, ThreadPoolExecutor(len(WAYS)) as pool:
    homes = [Path(root, str(number)) for number in range(len(WAYS))]
    list(pool.map(check, WAYS, homes))
