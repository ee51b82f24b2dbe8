"""The worker owns the processes that run user code, with their logs and their timeouts.

The modules here make up the worker's own process, which stays small and never runs user code.
Those in `inside` run in its descendants: the warm parents, and the children forked from them.
"""
