"""The rows of bench/targets/from_memory, through the Python package. It prints samples a second.

usage: package_rows.py FRAMEWORK BATCH THREADS SECONDS
"""

import sys
import time

import numpy as np
import stoker

SHAPE = (200_000, 100)

if __name__ == "__main__":
    framework = sys.argv[1]
    size, threads, seconds = map(int, sys.argv[2:])
    data = stoker.from_arrays(data=np.ones(SHAPE, np.float32)).shuffle().batch(size, "drop")
    loader = stoker.Loader(data, threads=max(threads, 0), framework=framework)
    start, batches = time.perf_counter(), 0
    while time.perf_counter() < start + seconds:
        batches += sum(1 for _ in loader)
    print(batches * size / (time.perf_counter() - start))
