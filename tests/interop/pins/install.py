"""Installs one pinned set of packages into a cache, once, and prints its folder.

Usage: install.py CACHE NAME, where NAME.txt is a pip requirements file beside this script or NAME
is a folder with an npm lock file. The folder's name holds a hash of the pins, so an edit to them
gives a fresh install. Concurrent runs wait for each other.
"""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

PINS = Path(__file__).resolve().parent


def install(cache: Path, name: str) -> Path:
    npm = (PINS / name).is_dir()
    pins = sorted((PINS / name).glob("package*.json")) if npm else [PINS / f"{name}.txt"]
    key = hashlib.sha256(b"".join(pin.read_bytes() for pin in pins) + sys.version.encode())
    folder = cache / f"{name}-{key.hexdigest()[:12]}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Scripts in a virtual environment name its path, so a cache that has moved is rebuilt.
        done = folder / ".installed"
        if done.exists() and done.read_text() == str(folder):
            return folder
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        if npm:
            for pin in pins:
                shutil.copy(pin, folder)
            run(folder, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
        else:
            run(folder, sys.executable, "-m", "venv", ".")
            run(folder, folder / "bin/python", "-m", "pip", "install", "--no-deps", "-qr", pins[0])
        done.write_text(str(folder))
    return folder


def run(folder: Path, *command: str | Path) -> None:
    subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)


if __name__ == "__main__":
    print(install(Path(sys.argv[1]).resolve(), sys.argv[2]))
