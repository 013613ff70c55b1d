"""The processes of a trace: finding them, naming them, and running a task on each."""
