"""Real jobs with a planted straggler and without, against which the straggler and its cost are measured."""
