"""Measures commands side by side: CPU time, wall time and peak memory."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    """Seconds and MiB."""

    cpu: float
    wall: float
    memory: float


@dataclass(frozen=True)
class Job:
    """Commands that run one after another and are measured as one."""

    name: str
    commands: Sequence[Command]
    environment: dict[str, str] = field(default_factory=dict)
    # Linters exit with 1 when they have findings.
    statuses: tuple[int, ...] = (0, 1)
    # Too slow to repeat, and too slow for noise to matter.
    runs_once: bool = False


def run_once(job: Job) -> Cost:
    """Run the job with its output thrown away."""
    environment = os.environ | job.environment
    cpu, wall, memory = 0.0, 0.0, 0.0
    for command in job.commands:
        start = time.perf_counter()
        process = subprocess.Popen(
            command,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment,
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall += time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in job.statuses:
            shown = " ".join(map(str, command))
            sys.exit(f"`{shown}` exited with {process.returncode}")
        cpu += usage.ru_utime + usage.ru_stime
        memory = max(memory, usage.ru_maxrss / 1024)
    return Cost(cpu, wall, memory)


def side_by_side(jobs: Sequence[Job], runs: int) -> list[Cost]:
    """The medians of each job, over rounds in which the jobs take turns."""
    samples: list[list[Cost]] = [[] for _ in jobs]
    for job in jobs:
        if not job.runs_once:
            run_once(job)  # Warms the page cache.
    for round_number in range(runs):
        for job, costs in zip(jobs, samples, strict=True):
            if round_number == 0 or not job.runs_once:
                costs.append(run_once(job))
    return [
        Cost(
            statistics.median(cost.cpu for cost in costs),
            statistics.median(cost.wall for cost in costs),
            statistics.median(cost.memory for cost in costs),
        )
        for costs in samples
    ]
