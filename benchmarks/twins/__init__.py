"""Real PyTorch programs, recorded unchanged and with planted regressions, to measure how often compare is right."""
