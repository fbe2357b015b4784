import contextlib
import ctypes
import gc
import importlib
import sys

_M_ARENA_MAX = -8


def share_between_threads() -> None:
    """Makes threads share one heap; call before they start. glibc's per-thread heaps stay at their peak size."""
    with contextlib.suppress(AttributeError, OSError):  # another C library
        ctypes.CDLL("libc.so.6").mallopt(_M_ARENA_MAX, 1)


def load_rest_framework_alone() -> None:
    """It would import these for features that ToolGuard does not use, which takes 14 MiB in each process."""
    hidden = {"django.contrib.postgres", "pygments", "requests"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden, None))  # type: ignore[arg-type]  # None makes an import fail
    try:
        importlib.import_module("rest_framework.compat")
    finally:
        for name in hidden:
            del sys.modules[name]


def collect_rarely() -> None:
    """Makes garbage collection rare, since most objects live until their request or batch ends.

    It never again looks at what is loaded so far. So call it before loading, which saves a third of the time to start,
    and once more afterwards.
    """
    gc.freeze()
    gc.set_threshold(50_000)
