"""Any name as LaTeX math, with no package and nothing but ASCII."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_WORDS = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi
    psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"""
GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _WORDS.split(), strict=True))
_COMMANDS = GREEK | {
    **{"µ": "mu", "∆": "Delta", "ς": "varsigma", "ϑ": "vartheta", "ϕ": "phi", "ϵ": "epsilon", "ℓ": "ell", "ħ": "hbar"},
    **{"\\": "backslash", "~": "sim", "·": "cdot", "⋅": "cdot", "×": "times", "÷": "div", "±": "pm", "√": "surd"},
    **{"≤": "leq", "≥": "geq", "≈": "approx", "∞": "infty", "∂": "partial", "∇": "nabla", "→": "to", "…": "ldots"},
}
_TEXT = {"-": "-", "–": "--", "—": "---", "'": "'", "’": "'", "‘": "`", "`": "`", "“": "``", "”": "''"}
_TEXT |= {"ß": r"\ss", "æ": r"\ae", "Æ": r"\AE", "œ": r"\oe", "Œ": r"\OE", "ø": r"\o", "Ø": r"\O", "ł": r"\l"}
_TEXT |= {"Ł": r"\L", "ı": r"\i", "^": r"\textasciicircum", '"': r"\texttt{\char34}"}
_CHARACTERS = {
    **{character: rf"{{\{command}}}" for character, command in _COMMANDS.items()},
    **{character: rf"\text{{{text}}}" for character, text in _TEXT.items()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),  # TeX has no commands for these Greek letters
    **{character: character for character in "()[]/|.?@"},
    **{character: f"{{{character}}}" for character in "+*=<>,:;!"},  # braces stop the spacing of an operator
    **{character: f"\\{character}" for character in "#$%&_{} "},
    **{"−": "{-}", "°": r"{}^{\circ}", "℃": r"{}^{\circ}C", "′": r"{}^{\prime}", "\u00a0": r"\ "},
}
_ACCENTS = {
    **{"\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0306": "breve"},
    **{"\u0307": "dot", "\u0308": "ddot", "\u030a": "mathring", "\u030c": "check", "\u20d7": "vec"},
}
_TEXT_ACCENTS = {"\u0327": "c", "\u030b": "H", "\u0323": "d"}

_MARKS = "[\u0300-\u036f\u20d7]*"
_CLUSTER = re.compile(f"(?P<above>[⁰¹²³⁴-⁹⁺⁻]+)|(?P<below>[₀-₉₊₋]+)|.{_MARKS}", re.DOTALL)
_SYMBOL = re.compile(
    f"(?P<letter>{'|'.join(GREEK.values())}|[A-Za-zµ{''.join(GREEK)}]{_MARKS})"
    "(?:_?(?P<number>[0-9]+)|_(?P<word>[A-Za-z0-9]+))?(?P<primes>'{0,3})"
)


def symbols(names: Sequence[str]) -> list[str]:
    r"""Write each name as a symbol if it reads as one, and otherwise upright. Different names stay different.

    >>> print(*symbols(["x0", "theta", "T_in", "R&D %"]))
    x_{0} \theta T_{\mathrm{in}} \mathrm{R\&D\ \%}
    """
    written = {name: _symbol(name) for name in names}
    count = Counter(written.values())
    return [written[name] if count[written[name]] == 1 else upright(name) for name in names]


def upright(text: str) -> str:
    r"""Write text as it stands. A character that TeX's own fonts lack is shown by its code point.

    >>> print(upright("é m² 温"))
    \mathrm{\acute{e}\ m{}^{2}\ \langle U{+}6E29\rangle }
    """
    return rf"\mathrm{{{_escaped(text)}}}"


def _symbol(name: str) -> str:
    match = _SYMBOL.fullmatch(unicodedata.normalize("NFD", name))
    if not match:
        return upright(name)
    letter, index = match["letter"], match["number"] or (match["word"] and upright(match["word"]))
    head = rf"\{letter}" if letter in GREEK.values() else re.sub(r"^\{(.*)\}$", r"\1", _escaped(letter))
    return head + (f"_{{{index}}}" if index else "") + match["primes"]


def _escaped(text: str) -> str:
    return _CLUSTER.sub(_cluster, unicodedata.normalize("NFC", text))


def _cluster(match: re.Match[str]) -> str:
    if match.lastgroup:
        script = unicodedata.normalize("NFKC", match[0]).replace("−", "-")
        return f"{{}}{'^' if match.lastgroup == 'above' else '_'}{{{script}}}"
    base, *marks = list(unicodedata.normalize("NFD", match[0]))
    simple = base.isascii() and base.isalnum()
    if simple and len(marks) == 1 and marks[0] in _TEXT_ACCENTS:
        return rf"\text{{\{_TEXT_ACCENTS[marks[0]]}{{{base}}}}}"
    if not (simple or base in _CHARACTERS) or len(marks) > 2 or any(mark not in _ACCENTS for mark in marks):
        return "".join(rf"\langle U{{+}}{ord(character):04X}\rangle " for character in match[0])
    written = base if simple else _CHARACTERS[base]
    written = rf"\text{{\{base}}}" if marks and base in "ij" else written  # an accent takes the place of the dot
    for mark in marks:
        written = rf"\{_ACCENTS[mark]}{{{written}}}"
    return written
