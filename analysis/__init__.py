"""From a profiler's files to conclusions. docs/development.md describes the layers."""
