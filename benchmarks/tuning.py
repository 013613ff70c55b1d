"""What each process setting and thread pool saves: the time of a command without it, over the time with it."""

import argparse
import sys
from pathlib import Path
from statistics import median

from benchmarks.common import print_table
from benchmarks.speed import measure

START = "import hipstream_trace.__main__ as entry; {}; entry.start()"
ONE_THREAD = (
    "import concurrent.futures as futures; Threads = futures.ThreadPoolExecutor; "
    "futures.ThreadPoolExecutor = lambda *_: Threads(1)"
)
NO_START_UP_SETTINGS = (
    "entry.gc.set_threshold = lambda *_: None; putenv = entry.os.putenv; "
    "entry.os.putenv = lambda name, value: name == 'OPENBLAS_NUM_THREADS' or putenv(name, value)"
)
NO_SUMMARY_THREAD = (
    "import concurrent.futures as futures; submit = futures.ThreadPoolExecutor.submit; "
    "futures.ThreadPoolExecutor.submit = lambda pool, task, *given: "
    "[future := submit(pool, task, *given), getattr(task, '__name__', '') == 'measure_gpus' and future.result()][0]"
)
REMOVALS = [
    ("pandas is not imported", "kineto", "entry._WithoutPandas.find_spec = lambda *_: None"),
    ("one heap for NumPy and Arrow", "1m_results.json", "import platform; platform.libc_ver = lambda: ('', '')"),
    ("fewer garbage collections, and no BLAS threads", "many-100k", NO_START_UP_SETTINGS),
    ("a thread in the summary", "csv-10m", NO_SUMMARY_THREAD),
    ("threads in the JSON reader", "1m_results.json", ONE_THREAD),
    ("threads in the rocpd reader", "1m.db", ONE_THREAD),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what inputs.py wrote")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    def ratio(code, path):
        words = ["analyze", options.folder / path, "--json"]
        without, with_it = (measure([sys.executable, "-c", START.format(one), *words])[0] for one in (code, "pass"))
        return without / with_it

    rows = [
        (name, path, f"{median(ratio(code, path) for _ in range(options.rounds)):.2f}") for name, path, code in REMOVALS
    ]
    print_table(["Setting", "Input", "Time without it"], rows)


if __name__ == "__main__":
    main()
