"""Marketplaces: signed indexes of plugins. rfcs/signing-and-marketplace.md has the formats.

For a user, `client` fetches an index and its packages, `listing` keeps what was fetched, and
`offers` finds the plugin that a name means. For an operator, `releasing` changes the index and
`site` writes it. Changes are audited, so they start in `plugins.manage`.
"""
