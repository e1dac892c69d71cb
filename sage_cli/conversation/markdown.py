"""A model's Markdown for rich, drawn so that none of its characters is lost."""

from markdown_it import MarkdownIt
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.syntax import Syntax

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
"""Without HTML, which rich would leave out: `List<T>` is far more likely than a tag."""


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        yield Syntax(code, self.lexer_name, theme=self.theme, word_wrap=True, padding=(0, 2))


class Markdown(markdown.Markdown):
    elements = markdown.Markdown.elements | {"fence": _Code, "code_block": _Code}

    def __init__(self, text: str) -> None:
        super().__init__("", code_theme="ansi_dark", hyperlinks=False)  # a link shows its address
        self.parsed = _PARSER.parse(text)
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.type == "softbreak":
                token.type = "hardbreak"
            elif token.markup in ("_", "__"):  # as in `__init__.py`
                token.type, token.tag, token.content = "text", "", token.markup
                token.nesting = 0

    @property
    def begins_with_a_gap(self) -> bool:
        """rich puts an empty line before a block that holds others, even if it is the first."""
        return bool(self.parsed) and self.parsed[0].tag in ("ul", "ol", "blockquote", "table")


def split_finished(text: str) -> tuple[str, str]:
    """The blocks that no further text can change, and the rest."""
    whole_lines = text[: text.rfind("\n") + 1]
    blocks = [each.map for each in _PARSER.parse(whole_lines) if each.level == 0 and each.map]
    if len(blocks) < 2:
        return "", text
    *finished, rest = text.split("\n", blocks[-1][0])
    return "\n".join(finished), rest
