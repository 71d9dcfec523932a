"""A store that several machines share. Only this package imports psycopg."""

from .store import PostgresStore, open_postgres

__all__ = ["PostgresStore", "open_postgres"]
