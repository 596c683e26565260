import pytest

from tests.io.basket_tables import format_csv


@pytest.fixture
def write_file(tmp_path):
    """A function that writes bytes, text or CSV rows to a temporary file, and returns its path."""

    def write_content(content, name="baskets.csv", **dialect):
        if not isinstance(content, str | bytes):
            content = format_csv(content, **dialect)
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content
