"""Times two builds in turns, and fails on a clear regression: ``python -m bench.compare A B``."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

ROUNDS = 3
ROWS = 2_000_000
CLEAR = 1.3  # every round of the head must be this much slower than the base's median


def measure_build(folder):
    sys.path.insert(0, folder)
    import fastmetrics
    from bench import measure, nightly_data, targets

    if not Path(fastmetrics.__file__).resolve().is_relative_to(Path(folder).resolve()):
        sys.exit(f"{folder} holds no build of fastmetrics")
    calls = {name: job.ours for name, job in targets.jobs(ROWS).items()}
    with tempfile.TemporaryDirectory() as files:
        nightly_data.write_files(files, ROWS)
        calls["the nightly job"] = partial(nightly_data.nightly, files)
        print(json.dumps(measure.best_of(calls)))


def compare(base, head):
    from bench import measure

    def run(folder):
        return json.loads(subprocess.check_output([sys.executable, "-m", "bench.compare", folder]))

    rounds = [(run(base), run(head)) for _ in range(ROUNDS)]
    rows, slower = [], False
    for name in rounds[0][0]:
        before, after = (sorted(pair[side][name] for pair in rounds) for side in (0, 1))
        clear = after[0] > CLEAR * before[ROUNDS // 2]
        slower |= clear
        ratio = f"{after[0] / before[0]:.2f}" + " **slower**" * clear
        rows.append([name, measure.duration(before[0]), measure.duration(after[0]), ratio])
    print(measure.table(["Job", "Base", "Head", "Head / base"], rows))
    print(f"\n{ROWS:,} rows. {measure.machine()}")
    return int(slower)


if __name__ == "__main__":
    sys.exit((compare if len(sys.argv) == 3 else measure_build)(*sys.argv[1:]))
