"""A plugin as files: starting one, packing, signing, fetching and unpacking it."""
