"""Reading the nodes of a graph from a trace, and a module for each kind of edge that the trace implies."""
