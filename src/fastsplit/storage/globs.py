"""Hadoop's glob syntax: `*`, `?`, `[a-z]`, `[!a]`, `[^a]`, `{a,b}` and `\\` to escape."""

import re

from fastsplit.errors import ConfigError

MOST_ALTERNATIVES = 100_000  # Each is looked up in turn, and a few dozen braces can stand for billions.

_TOKEN = re.compile(r"\\.|\[[!^]?+(?:\\.|[^\]\\/])+\]|.", re.DOTALL)


def is_pattern(path: str) -> bool:
    return any(char in path for char in "*?[{\\")


def escape(path: str) -> str:
    """The pattern that matches just `path`."""
    return re.sub(r"[*?[{\\]", r"\\\g<0>", path)


def alternatives(pattern: str) -> list[str]:
    """The patterns that the braces stand for. They may nest, and hold `/`."""
    choices: list[str] = []  # Those before the last comma in the innermost open brace.
    current = [""]  # What the text since then stands for.
    outer: list[tuple[list[str], list[str]]] = []  # Those two for each brace around it.
    start = 0
    for token in _TOKEN.finditer(pattern):
        if token[0] != "{" and not (outer and token[0] in (",", "}")):
            continue
        current = [text + pattern[start : token.start()] for text in current]
        start = token.end()
        if token[0] == "{":
            outer.append((choices, current))
            choices, current = [], [""]
            continue
        choices += current
        current, heads = [""], outer[-1][1]
        if len(heads) * len(choices) > MOST_ALTERNATIVES:
            problem = f"the braces stand for more than {MOST_ALTERNATIVES:,} patterns"
            raise ConfigError(problem, pattern, None, "Use *, ? or [a-z] for some of them, or path_filter=")
        if token[0] == "}":
            current = list(dict.fromkeys(head + choice for head in heads for choice in choices))
            choices = outer.pop()[0]
    if outer:
        raise _illegal(pattern, "a { is never closed")
    return [text + pattern[start:] for text in current]


def compile_name(part: str, pattern: str) -> str | re.Pattern[str]:
    """One component of a `pattern` that has no braces: the name itself, or an expression for names."""
    tokens = _TOKEN.findall(part)
    if "[" in tokens:
        raise _illegal(pattern, "a [ is never closed")
    if not any(token in "*?" or token[0] == "[" for token in tokens):
        return "".join(token[-1] for token in tokens)
    # What follows each star but the last takes its first fit for good, so that matching stays linear.
    runs = [""]
    for token in tokens:
        if token == "*":
            runs.append("")
        else:
            runs[-1] += _translate(token)
    middle = "".join(f"(?>.*?{run})" for run in runs[1:-1])
    try:
        return re.compile(runs[0] + middle + (f".*{runs[-1]}" if len(runs) > 1 else ""), re.DOTALL)
    except re.error as error:
        raise _illegal(pattern, error.msg) from None


def _translate(token: str) -> str:
    if token == "?":
        return "."
    if token[0] != "[":
        return re.escape(token[-1])
    negated = token[1] in "!^"
    members = re.findall(r"\\.|.", token[1 + negated : -1], re.DOTALL)
    return "[" + "^" * negated + "".join(m if m == "-" else re.escape(m[-1]) for m in members) + "]"


def _illegal(pattern: str, why: str) -> ConfigError:
    return ConfigError(f"no such file, and not a valid pattern: {why}", pattern, None, "Check the path")
