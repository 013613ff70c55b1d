"""The start of the command's own process, with settings that a library must not make for its users."""

import ctypes
import os
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class _WithoutPandas:
    """pyarrow imports pandas whenever it can, which takes longer than most commands, and none of them needs it."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def start() -> None:
    sys.meta_path.insert(0, _WithoutPandas)
    if platform.libc_ver()[0] == "glibc":
        # One heap for NumPy and Arrow, which reuses freed columns: faulting in new pages is a third of the time.
        # putenv leaves os.environ alone, which a recorded program inherits.
        os.putenv("ARROW_DEFAULT_MEMORY_POOL", os.environ.get("ARROW_DEFAULT_MEMORY_POOL", "system"))
        for option, size in ((_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 256 << 20)):
            ctypes.CDLL(None).mallopt(option, size)
    from hipstream_trace.cli.main import main

    main()


if __name__ == "__main__":
    start()
