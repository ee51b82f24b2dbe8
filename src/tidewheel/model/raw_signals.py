"""`signal`'s C functions, for the path of every try.

The public ones convert each argument and result to an enum, by way of exceptions. In a fresh fork,
where every page touched must first be copied, that costs more than the system call.
"""

from _signal import SIG_DFL, pthread_sigmask, signal  # type: ignore[import-not-found]

__all__ = ["SIG_DFL", "pthread_sigmask", "signal"]
