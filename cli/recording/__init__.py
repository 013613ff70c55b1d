"""Starting workloads and programs under a tracer, and storing what they leave. Nothing here prints."""
