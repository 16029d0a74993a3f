"""Column names as LaTeX math. The output is plain ASCII, whatever the name, and needs no package for it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from symciper.algebra.lagged_names import join_lag, split_lag

_GREEK_WORDS = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon
    phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"""
GREEK_NAMES = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK_WORDS.split(), strict=True))
# Characters that have a command in math mode, and the command's name.
_MATH_COMMANDS = GREEK_NAMES | {
    **{"µ": "mu", "∆": "Delta", "ς": "varsigma", "ϑ": "vartheta", "ϕ": "phi", "ϵ": "epsilon", "ℓ": "ell", "ħ": "hbar"},
    **{"\\": "backslash", "~": "sim", "·": "cdot", "⋅": "cdot", "×": "times", "÷": "div", "±": "pm", "√": "surd"},
    **{"≤": "leq", "≥": "geq", "≈": "approx", "∞": "infty", "∂": "partial", "∇": "nabla", "→": "to", "…": "ldots"},
}
# Characters that have to be set inside \text.
_TEXT_MODE = {"-": "-", "–": "--", "—": "---", "'": "'", "’": "'", "‘": "`", "`": "`", "“": "``", "”": "''"}
_TEXT_MODE |= {"ß": r"\ss", "æ": r"\ae", "Æ": r"\AE", "œ": r"\oe", "Œ": r"\OE", "ø": r"\o", "Ø": r"\O", "ł": r"\l"}
_TEXT_MODE |= {"Ł": r"\L", "ı": r"\i", "^": r"\textasciicircum", '"': r"\texttt{\char34}"}
# The LaTeX for every supported character other than an ASCII letter or digit.
_CHARACTER_CODES = {
    **{character: rf"{{\{command}}}" for character, command in _MATH_COMMANDS.items()},
    **{character: rf"\text{{{text}}}" for character, text in _TEXT_MODE.items()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),  # TeX has no commands for these Greek letters
    **{character: character for character in "()[]/|.?@"},
    **{character: f"{{{character}}}" for character in "+*=<>,:;!"},  # braces stop the spacing of an operator
    **{character: f"\\{character}" for character in "#$%&_{} "},
    **{"−": "{-}", "°": r"{}^{\circ}", "℃": r"{}^{\circ}C", "′": r"{}^{\prime}", "\u00a0": r"\ "},
}
# Combining marks, and the commands that put them on a letter in math mode or in text mode.
_MATH_ACCENTS = {
    **{"\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0306": "breve"},
    **{"\u0307": "dot", "\u0308": "ddot", "\u030a": "mathring", "\u030c": "check", "\u20d7": "vec"},
}
_TEXT_ACCENTS = {"\u0327": "c", "\u030b": "H", "\u0323": "d"}

_COMBINING_MARKS = "[\u0300-\u036f\u20d7]*"
# A run of superscript digits, a run of subscript digits, or one character with its accents.
_CLUSTER = re.compile(f"(?P<superscript>[⁰¹²³⁴-⁹⁺⁻]+)|(?P<subscript>[₀-₉₊₋]+)|.{_COMBINING_MARKS}", re.DOTALL)
# A name that reads as a symbol: one Latin or Greek letter, an optional subscript, and up to three primes.
_SYMBOL = re.compile(
    f"(?P<letter>{'|'.join(GREEK_NAMES.values())}|[A-Za-zµ{''.join(GREEK_NAMES)}]{_COMBINING_MARKS})"
    "(?:_?(?P<number>[0-9]+)|_(?P<word>[A-Za-z0-9]+))?(?P<primes>'{0,3})"
)


def format_symbols(names: Sequence[str]) -> list[str]:
    r"""Write each name as a symbol if it reads as one, and otherwise upright. Different names stay different.

    >>> print(*format_symbols(["x0", "theta", "T_in", "R&D %"]))
    x_{0} \theta T_{\mathrm{in}} \mathrm{R\&D\ \%}
    """
    symbol_of = {name: _format_symbol(name) for name in names}
    uses = Counter(symbol_of.values())
    return [symbol_of[name] if uses[symbol_of[name]] == 1 else format_upright(name) for name in names]


def format_lagged_symbols(names: Sequence[str]) -> list[str]:
    r"""Write the names of lagged columns, each as the symbol of its series with the time in brackets.

    >>> print(*format_lagged_symbols(["theta[t]", "T_in[t-2]"]))
    \theta[t] T_{\mathrm{in}}[t-2]
    """
    pairs = [split_lag(name) for name in names]
    series = list(dict.fromkeys(name for name, _ in pairs))
    symbol_of = dict(zip(series, format_symbols(series), strict=True))
    return [join_lag(symbol_of[name], lag) for name, lag in pairs]


def format_upright(text: str) -> str:
    r"""Write text literally, in upright type. A character that TeX's own fonts lack is shown by its code point.

    >>> print(format_upright("é m² 温"))
    \mathrm{\acute{e}\ m{}^{2}\ \langle U{+}6E29\rangle }
    """
    return rf"\mathrm{{{_escape(text)}}}"


def _format_symbol(name: str) -> str:
    """Write a name as a letter with its subscript and primes, or upright if it is not of that kind."""
    match = _SYMBOL.fullmatch(unicodedata.normalize("NFD", name))
    if not match:
        return format_upright(name)
    letter = match["letter"]
    if letter in GREEK_NAMES.values():
        symbol = "\\" + letter
    else:
        symbol = _escape(letter)
        symbol = re.sub(r"^\{(.*)\}$", r"\1", symbol)  # a letter alone needs no outer braces
    if match["number"]:
        symbol += f"_{{{match['number']}}}"
    elif match["word"]:
        symbol += f"_{{{format_upright(match['word'])}}}"
    return symbol + match["primes"]


def _escape(text: str) -> str:
    return _CLUSTER.sub(_escape_cluster, unicodedata.normalize("NFC", text))


def _escape_cluster(match: re.Match[str]) -> str:
    """Write one match of `_CLUSTER`."""
    if match.lastgroup is None:
        return _escape_character(match[0])
    digits = unicodedata.normalize("NFKC", match[0]).replace("−", "-")
    operator = "^" if match.lastgroup == "superscript" else "_"
    return "{}" + operator + "{" + digits + "}"


def _escape_character(cluster: str) -> str:
    """Write one character with its accents."""
    base, *marks = list(unicodedata.normalize("NFD", cluster))
    is_alphanumeric = base.isascii() and base.isalnum()
    if is_alphanumeric and len(marks) == 1 and marks[0] in _TEXT_ACCENTS:
        return rf"\text{{\{_TEXT_ACCENTS[marks[0]]}{{{base}}}}}"

    has_base = is_alphanumeric or base in _CHARACTER_CODES
    has_accents = len(marks) <= 2 and all(mark in _MATH_ACCENTS for mark in marks)
    if not (has_base and has_accents):
        return "".join(rf"\langle U{{+}}{ord(character):04X}\rangle " for character in cluster)

    if marks and base in "ij":
        code = rf"\text{{\{base}}}"  # dotless, since the accent replaces the dot
    elif is_alphanumeric:
        code = base
    else:
        code = _CHARACTER_CODES[base]
    for mark in marks:
        code = rf"\{_MATH_ACCENTS[mark]}{{{code}}}"
    return code
