#!/usr/bin/env python3
"""How often `gtrace diff --fail-above 5` is wrong, on resampled real traces.

Usage: bench/gate_accuracy.py GTRACE PAIRS TRACE...

Both traces of a pair draw each kernel's and copy's duration, with replacement, from those of the
same launch shape or route and size. In a planted pair the hottest kernel is then made 10% slower.
"""

import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

GROUPS = {"raw_kernels": "shape_id", "raw_memcpys": "route_id || ' ' || ifnull(bytes, '')"}
PLANT = """
    UPDATE raw_kernels SET duration_ns = duration_ns * 11 / 10 WHERE shape_id IN (
        SELECT h.id FROM raw_shapes h JOIN raw_kernel_names n ON n.id = name_id
        WHERE name = (SELECT name FROM kernels WHERE name NOT LIKE 'nccl%'
                      GROUP BY name ORDER BY sum(duration_ns) DESC))"""


def resample(source: Path, target: Path, chance: random.Random) -> None:
    shutil.copyfile(source, target)
    with closing(sqlite3.connect(target)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        for table, group in GROUPS.items():
            query = f"SELECT rowid, {group}, duration_ns FROM {table} WHERE duration_ns NOT NULL"
            rows = database.execute(query).fetchall()
            pools = defaultdict(list)
            for _, key, duration in rows:
                pools[key].append(duration)
            drawn = [(chance.choice(pools[key]), rowid) for rowid, key, _ in rows]
            database.executemany(f"UPDATE {table} SET duration_ns = ? WHERE rowid = ?", drawn)


def measure(gtrace: str, trace: str, pairs: int, folder: Path) -> tuple[int, int]:
    source, base, new = folder / "source", folder / "base", folder / "new"
    subprocess.run([gtrace, "import", trace, "-o", source, "--force"], check=True, capture_output=True)

    def fails() -> bool:
        return subprocess.run([gtrace, "diff", base, new, "--fail-above", "5"], capture_output=True).returncode == 1

    chance = random.Random(Path(trace).name)
    false_alarms = caught = 0
    for _ in range(pairs):
        resample(source, base, chance)
        resample(source, new, chance)
        false_alarms += fails()
        with closing(sqlite3.connect(new)) as database, database:
            database.execute(PLANT)
        caught += fails()
    return false_alarms, caught


def main() -> None:
    gtrace, pairs, traces = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
    totals = [0, 0]
    print("false alarms  caught  trace")
    with tempfile.TemporaryDirectory() as folder:
        for trace in traces:
            counts = measure(gtrace, trace, pairs, Path(folder))
            totals = [total + count for total, count in zip(totals, counts)]
            print(f"{counts[0]:12}  {counts[1]:6}  {Path(trace).name}", flush=True)
    print(f"{totals[0]:12}  {totals[1]:6}  of {pairs * len(traces)} pairs")


if __name__ == "__main__":
    main()
