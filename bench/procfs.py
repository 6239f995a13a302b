"""What the kernel says of a process. Memory is in MB of a million bytes."""

import time
from pathlib import Path


def rss(pid: int) -> float:
    return megabytes(pid, "smaps_rollup", "Rss")


def anonymous(pid: int) -> float:
    """The heap and stacks. Mapped code is left out, since it is shared and can be dropped."""
    return megabytes(pid, "status", "RssAnon")


def pss(pid: int) -> float:
    """Shared pages are split among their users, so this can be summed over processes."""
    return megabytes(pid, "smaps_rollup", "Pss")


def private(pid: int) -> float:
    """This includes the pages of its binary that no other process has mapped."""
    return megabytes(pid, "smaps_rollup", "Private_Clean", "Private_Dirty")


def peak_rss(pid: int) -> float:
    return megabytes(pid, "status", "VmHWM")


def peak_data(pid: int) -> float:
    """The peak without the program's code, whose fixed size would hide how the rest grows."""
    return peak_rss(pid) - megabytes(pid, "status", "RssFile")


def reset_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def cpu_milliseconds(pid: int) -> float:
    """Of all its threads, ended ones too. This is how the kernel names a process's clock."""
    return time.clock_gettime_ns(~pid << 3 | 2) / 1e6


def context_switches(pid: int) -> dict[str, int]:
    """For each thread, since one that ends takes its count with it."""
    keys = "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"
    return {task.name: total(task / "status", *keys) for task in tasks(pid)}


def everyone() -> set[int]:
    """The bench has a process namespace of its own, so these are all of its making."""
    return {int(process.name) for process in Path("/proc").glob("[0-9]*")}


def tasks(pid: int) -> list[Path]:
    return list(Path(f"/proc/{pid}/task").iterdir())


def megabytes(pid: int, file: str, *keys: str) -> float:
    return total(Path(f"/proc/{pid}/{file}"), *keys) * 1024 / 1e6


def total(file: Path, *keys: str) -> int:
    fields = dict(line.partition(":")[::2] for line in file.read_text().splitlines())
    return sum(int(fields[key].split()[0]) for key in keys)
