"""The reader: ``formats`` parses a source into a table, and ``layouts`` builds baskets from it."""
