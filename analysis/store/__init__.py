"""Run directories: their tables, their manifest, and the migrations from earlier versions."""
