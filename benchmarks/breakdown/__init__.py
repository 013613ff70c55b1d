"""Recordings of a busy NVIDIA GPU, and how right `breakdown` is on them."""
