"""The first stage of reading: parse a source into a ``Table``, independently of its layout."""
