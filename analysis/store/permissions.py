"""Who may read what this tool writes."""

import stat
from pathlib import Path


def restrict_like(path: Path, model: Path) -> None:
    """Takes away whatever the group and the others may not do with the model."""
    own, theirs = path.stat(), model.stat()
    allowed = theirs.st_mode | stat.S_IRWXU | stat.S_ISGID
    if own.st_gid != theirs.st_gid:  # to the model, this group's members are others
        allowed &= ~stat.S_IRWXG | (theirs.st_mode & stat.S_IRWXO) << 3
    if own.st_mode & ~allowed & 0o777:
        path.chmod(stat.S_IMODE(own.st_mode & allowed))
