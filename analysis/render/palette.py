"""How each kind of work is drawn. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

from msgspec import Struct

from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.work_kinds import KINDS


class Paint(Struct, frozen=True):
    name: str
    description: str
    colour: str
    letter: str
    """For a log without colour."""


_MARKS = {
    "compute": ("#0072B2", "#"),
    "comm": ("#CC79A7", "="),
    "h2d": ("#E69F00", ">"),
    "d2h": ("#009E73", "<"),
    "copy": ("#D55E00", "~"),
    "other": ("#888888", "+"),
}
PAINTS = [Paint(name, description, *_MARKS[name]) for name, description in KINDS.items()]

# A wait is drawn striped, in a colour from Paul Tol's schemes that no work has.
_WAITS = ["#CC3311", "#332288", "#DDAA33", "#882255", "#44AA99", "#AA4499", "#117733", "#EE7733", "#999933", "#EE3377"]
_WAITS += [
    "#994455",
    "#6699CC",
    "#997700",
    "#FFAABB",
    "#225555",
    "#77AADD",
    "#AAAA00",
    "#BBBBBB",
    "#CCBB99",
    "#555555",
    "#99DDFF",
]
CAUSE_PAINTS = [Paint(cause.label, cause.label, colour, "") for cause, colour in zip(Cause, _WAITS, strict=True)]
