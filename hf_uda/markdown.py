"""Users' text inside Markdown."""

import re


def as_text(value: object) -> str:
    """Keep Markdown and HTML from reading anything into a name, in a table cell or outside one."""
    # An underscore between letters or digits is never emphasis, so it may stay as it is.
    marks = r"[^\w ,()-]|(?<![^\W_])_|_(?![^\W_])|^-"
    return re.sub(marks, lambda mark: f"&#{ord(mark[0])};", str(value))
