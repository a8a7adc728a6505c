import sys

from bench.papers import thesis, thresholds
from bench.timing import TRUTH_DIRECTORY

thesis.run_simulated_experiments()
thesis.run_simulator_variants()
if not TRUTH_DIRECTORY.is_dir():
    sys.exit(f"The tables on real data are unchanged: {TRUTH_DIRECTORY} is missing. Set FOOTPATH_SHARED.")
thesis.run_real_experiments()
thresholds.run_real_experiments()
