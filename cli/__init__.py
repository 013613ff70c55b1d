"""The command line: thin commands, process launching and terminal output."""
