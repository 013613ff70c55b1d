"""One dependency graph per process, which `explain` and `predict` both replay. docs/predict.md gives the model."""
