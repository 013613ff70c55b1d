"""The size of HTML pages, and the time until their timelines show: python -m benchmarks.pages FILE..."""

import sys
import time
from pathlib import Path
from statistics import median

from tests.support.browser import launched

ROUNDS = 5
DRAWN = "#timeline[data-from], #timeline .main-svg"  # the second is in the pages of the first release


def seconds(browser, path):
    with browser.new_context() as context:
        page, began = context.new_page(), time.perf_counter()
        page.goto(path.resolve().as_uri(), wait_until="commit")
        page.wait_for_selector(DRAWN)
        return time.perf_counter() - began


if __name__ == "__main__":
    paths = list(map(Path, sys.argv[1:]))
    with launched() as browser:
        rounds = [[seconds(browser, path) for path in paths] for _ in range(ROUNDS)]
    for path, times in zip(paths, zip(*rounds, strict=True), strict=True):
        print(f"{path}: {path.stat().st_size / 1e3:,.0f} kB, {median(times):.2f} s")
