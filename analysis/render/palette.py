"""How each kind of work is drawn. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

from msgspec import Struct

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
