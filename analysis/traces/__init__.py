"""Finding the processes of a trace, and running a task on each."""
