"""The entry point of a spawned worker: read a pickled task from standard input, and write its pickled result."""

import gc
import pickle
import sys

from aggregator.core.parallel.workers import run_task_and_exit

gc.set_threshold(200_000, 20, 20)  # as in aggregator.cli
run_task_and_exit(pickle.load(sys.stdin.buffer), sys.stdout.buffer)
