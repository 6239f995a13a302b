"""Finds the `swb` program."""

import os
from collections.abc import Mapping

PROGRAM = "swb.exe" if os.name == "nt" else "swb"


def find_binary(env: Mapping[str, str]) -> str:
    """Prefers `SWB_BIN`, then the program that this package's wheel installed, then PATH."""
    packages = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    return env.get("SWB_BIN") or _installed_with(packages) or PROGRAM


def _installed_with(packages: str) -> str | None:
    """Reads the installer's list of files, since the folder for programs differs by system."""
    try:
        names = os.listdir(packages)
    except NotADirectoryError:
        # The package was imported from a zip file.
        return None
    for name in names:
        if name.startswith("swb-") and name.endswith(".dist-info"):
            # `pip install --target` moves the program to bin/ after it has written the list.
            for file in [f"bin/{PROGRAM}", *_recorded_files(os.path.join(packages, name))]:
                path = os.path.normpath(os.path.join(packages, file))
                if os.path.basename(path) == PROGRAM and os.path.isfile(path):
                    return path
    return None


def _recorded_files(metadata: str) -> list[str]:
    try:
        with open(os.path.join(metadata, "RECORD"), encoding="utf-8") as record:
            return [line.rsplit(",", 2)[0] for line in record]
    except FileNotFoundError:
        # A system's package manager removes the list.
        return []
