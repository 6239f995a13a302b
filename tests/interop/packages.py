"""Installs each package that packaging/run left in FOLDER, offline, and runs the main job."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WINDOWS = sys.platform == "win32"
folder = Path(sys.argv[1]).resolve()


def run(*command):
    found = shutil.which(command[0]) or command[0]
    return subprocess.check_output([found, *command[1:]], env=env, cwd=home, text=True).strip()


def archive():
    file = next(folder.glob("*.zip" if WINDOWS else "*.tar.gz"))
    shutil.unpack_archive(file, home)
    return [home / "swb/bin" / ("swb.exe" if WINDOWS else "swb")]


def wheel():
    run(sys.executable, "-m", "venv", "venv")
    programs = home / "venv" / ("Scripts" if WINDOWS else "bin")
    run(programs / "python", "-m", "pip", "install", "-q", "--no-index", next(folder.glob("*.whl")))
    return [programs / ("swb.exe" if WINDOWS else "swb")]


def npm():
    run("npm", "install", "--global", "--offline", "--prefix", home, next(folder.glob("*.tgz")))
    return [home / ("swb.cmd" if WINDOWS else "bin/swb")]


def npx():
    return ["npx", "--yes", "--offline", "--package", next(folder.glob("*.tgz")), "swb"]


for install in (archive, wheel, npm, npx):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home = Path(scratch)
        places = {"HOME": home, "USERPROFILE": home, "SWB_HOME": home / "data"}
        env = {**os.environ, **places, "npm_config_cache": home / "cache"}
        env = {name: str(value) for name, value in env.items()}
        start = time.monotonic()
        swb = install()
        assert run(*swb, "call", "demo.add", "a=18", "b=24") == "42"
        print(f"{install.__name__}: 42 after {time.monotonic() - start:.1f} s")

        run(*swb, "install", "cursor", "--yes")
        run(*swb, "daemon", "stop")
        shutil.rmtree(home / "cache", ignore_errors=True)
        [entry] = json.loads((home / ".cursor/mcp.json").read_text())["mcpServers"].values()
        assert not Path(entry["command"]).read_bytes().startswith((b"#!", b"@")), "it is a script"
        assert run(entry["command"], "call", "demo.add", "a=1", "b=2") == "3"
        run(entry["command"], "daemon", "stop")
