"""The devices. Each module imports its own bindings, so import only the one that is needed."""
