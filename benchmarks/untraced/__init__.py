"""Library programs before and after a real fix, timed without a profiler and then traced."""
