"""Escaping and font fallback for user-supplied text in Matplotlib figures."""

from collections.abc import Iterator, Sequence

from matplotlib import font_manager, rcParams

# This font maps every character to a placeholder glyph, so it is never used as a fallback.
_PLACEHOLDER_FONT = "Last Resort"
_NORMAL_FONT_WEIGHT = 400


def prepare_drawable_labels(texts: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the escaped ``texts``, and the font families that cover their characters.

    A character that no installed font has is replaced by its escape sequence, so that labels stay
    distinct.
    """
    families = list(rcParams["font.family"])
    characters = set("".join(texts))
    missing_characters = {character for character in characters if character.isprintable()}
    for font_path in _iterate_font_paths(families):
        font = font_manager.get_font(font_path)
        covered_characters = {
            character for character in missing_characters if font.get_char_index(ord(character))
        }
        if covered_characters and font.family_name not in families:
            families.append(font.family_name)
        missing_characters -= covered_characters
        if not missing_characters:
            break
    replacements = {"$": r"\$"}  # Matplotlib parses text between two dollar signs as mathtext
    for character in characters:
        if character in missing_characters or not character.isprintable():
            replacements[character] = character.encode("unicode_escape").decode()
    return [text.translate(str.maketrans(replacements)) for text in texts], families


def _iterate_font_paths(families: Sequence[str]) -> Iterator[str]:
    """Yield the font file for ``families``, then all upright fonts, normal weight first."""
    yield font_manager.findfont(font_manager.FontProperties(family=list(families)))
    fonts = font_manager.fontManager.ttflist
    for font in sorted(fonts, key=lambda font: (font.weight != _NORMAL_FONT_WEIGHT, font.name)):
        if font.style == "normal" and not font.name.startswith(_PLACEHOLDER_FONT):
            yield font.fname
