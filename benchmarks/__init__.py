"""The measurements behind the figures in docs/. README.md says how to run each."""
