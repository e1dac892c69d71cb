"""Shell command lines, read with bash's grammar. Only the plain ones are understood."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_LONGEST = 100_000
_GROUPS = {"program", "list", "pipeline", "redirected_statement", "command", "command_name"}
_GROUPS |= {"declaration_command"}
_SEPARATORS = {";", "&", "&&", "||", "|", "|&"}
_WORDS = {"word", "number", "string", "raw_string", "concatenation", "simple_expansion"}
_WORDS |= {"variable_assignment", "export", "$"}
_WITHIN_WORDS = _WORDS | {"string_content", "variable_name", "special_variable_name", '"', "="}
_HARMLESS_REDIRECT = r"[12]?>&[12]|(?:[12&]?>>?|<) ?/dev/null"
_SPACE = r"(?:[ \t\n]|(?<=[ \t])\\\n)*"
_QUOTED = r"""(?s)\\.|'[^']*'|"((?:\\.|[^"\\])*)\""""


class Word(NamedTuple):
    text: str
    """Without its quotes."""
    kind: Literal["literal", "pattern", "unknown"] = "literal"
    """A "pattern" has `*` or `?` in it. What an "unknown" word becomes, only the shell knows."""


class _NotPlainError(Exception):
    pass


def commands(line: str) -> list[list[Word]]:
    """The simple commands in a line, or none if it could do anything besides running those.

    Substitutions, subshells, loops and redirections into files all could.
    """
    if len(line) > _LONGEST or "\0" in line:
        return []
    try:
        return [words for words in _split(line.encode()) if words]
    except (_NotPlainError, ValueError):
        return []


def _split(source: bytes) -> Iterator[list[Word]]:
    """The grammar skips some characters that bash does not, so the gaps are checked too."""
    words: list[Word] = []
    end, separated = 0, True
    for node in _tokens(source):
        gap = source[end : node.start_byte].decode()
        text, end = source[node.start_byte : node.end_byte].decode(), node.end_byte
        separates = node.type in _SEPARATORS
        _require(re.fullmatch(_SPACE, gap) and (gap or separated or separates))
        if separates or "\n" in gap.replace("\\\n", ""):
            yield words
            words = []
        separated = separates
        if node.type == "file_redirect":
            _require(re.fullmatch(_HARMLESS_REDIRECT, text))
        elif not (separates or node.type == "comment"):
            words.append(_word(node, text))
    _require(re.fullmatch(_SPACE, source[end:].decode()))
    yield words


def _tokens(source: bytes) -> Iterator["Node"]:
    root = _parser().parse(source).root_node
    _require(not root.has_error)
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in _GROUPS:
            pending += reversed(node.children)
        else:
            yield node


def _word(node: "Node", source: str) -> Word:
    import shlex

    _require(node.type in _WORDS)
    inner = [node]
    for each in inner:
        _require(each.type in _WITHIN_WORDS)
        inner += each.children
    (text,) = shlex.split(source)
    bare = re.sub(_QUOTED, "'", source)
    double_quoted = " ".join(re.findall(_QUOTED, source))
    expanded = bare + " " + re.sub(r"\\.", "_", double_quoted)
    _require(not re.search(r"[\s;&|<>()]|^#", bare) and "\\\n" not in source)
    _require(not re.search(r"`|\$[({]|\$\S*\[", expanded) and "$'" not in bare)
    if re.search(r"\$[^\s/|)]", expanded) or re.search(r"^=|(^|[=:])~|\[|\{.*(,|\.\.)", bare):
        return Word(text, "unknown")
    if re.search(r"[*?]", bare):
        return Word(text, "pattern" if bare == source else "unknown")
    return Word(text)


def _require(condition: object) -> None:
    if not condition:
        raise _NotPlainError


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))
