"""What the ranks of a job show together: their clocks, their collectives and the straggler."""
