"""A process as a dependency graph: `build` makes it, an edit changes it, and `replay` times it.

A host that launches a kernel and then synchronizes has six nodes:

    launch starts --in call--> launch returns --between calls--> synchronize starts --in call--> synchronize returns
                                     |                                                                  ^
                                   launch                                                              wait
                                     v                                                                  |
                               kernel starts ...... runs, more slowly if it shares ........> kernel ends

A node happens once every edge into it has been met: its source has happened, and the edge's lag has passed. No edge
leads to an operation's end, which depends on what else shares the GPU or its link. A collective is the exception:
`join` puts a barrier between its members' starts and their ends, and each transfer is the lag from there.

Only build.py and infer/ read the trace. A Graph holds plain arrays.
"""
