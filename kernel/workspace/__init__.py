"""Where the work happens, apart from the user's folder, and how it gets back there.

Each run has a bare repository of its own, which borrows the project's objects. All of our git
calls use that repository's configuration, so nothing that the project or an agent configures
(hooks, filters, a file system monitor) is ever run by us.
"""
