"""Measurements behind the figures in docs/. Run each from the project's folder: python -m benchmarks.NAME --help"""
