"""Changes a folder wholly or not at all, while its owner may be saving files in it.

`plan` says what to do, and `running` has a process of its own do it, which is `writer`. That
process outlives a kill of ours. This package imports little, so that it starts quickly.
"""
