"""The kinds of token that the Stanford tokenizer (CoreNLP 3.4.1) makes.

The rule whose match is longest wins, then the earlier. A rule's first group is the token; what it
matches after that is context, which counts towards the length and is then read again.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from .ptb_characters import DIGIT, LOWER, MARK, SYMBOL, UPPER


@dataclass(frozen=True)
class Rule:
    pattern: re.Pattern[str]
    spell: Callable[[str], str]


def _any_case(words: str) -> str:
    return f"(?i:{'|'.join(sorted(words.split(), key=len, reverse=True))})"


def _capitalised(words: str) -> str:
    ordered = sorted(words.split(), key=len, reverse=True)
    return f"(?:{'|'.join(f'{word[0]}(?i:{word[1:]})' for word in ordered)})"


def _replacing(*pairs: tuple[str, str]) -> Callable[[str], str]:
    def spell(token: str) -> str:
        for pattern, replacement in pairs:
            token = re.sub(pattern, replacement, token)
        return token

    return spell


def _as(spelling: str) -> Callable[[str], str]:
    return lambda _: spelling


_ALPHA = f"A-Za-z{LOWER}{UPPER}"
_D, _ALNUM = f"[0-9{DIGIT}]", f"[{_ALPHA}0-9{DIGIT}]"
_LETTER = f"(?:[{_ALPHA}{MARK}\xad]|&[aeiouAEIOU](?i:acute|grave|uml);)"
_PART = f"{_LETTER}(?:{_LETTER}|{_D})*"
_WORD = f"{_PART}(?:[.!?]{_PART})*"
_GAP = "[ \t\xa0\u2000-\u200a\u3000\n]"
_APOSTROPHE = "(?:['\x92’]|(?i:&apos;))"
_TICK = "(?:['\x92’`\x91‘‛]|(?i:&apos;))"  # inside a word, any of these may be meant as an apostrophe
_CLITIC = f"{_APOSTROPHE}(?i:[msd]|re|ve|ll)"
_NOT = f"[nN]{_TICK}[tT]"
_NAME = "[A-Za-z][A-Za-z0-9_:.-]*"
_TAG = (
    f"<(?:[!?][A-Za-z-][^>\n]*|{_NAME}(?: +{_NAME}(?: *= *(?:'[^'\n]*'|\"[^\"\n]*\"))?)* */? *|/{_NAME} *)>"
)
_INITIALS = r"(?i:(?:Canada|Sino|Korean|EU|Japan|non)-U\.S|U\.S\.-U\.(?:K|S\.S\.R))|[A-Za-z](?:\.[A-Za-z])"
_PIECE = f"(?:[dDoOlL]{_TICK}{_ALNUM})?{_ALNUM}+"
_COMPOUND = f"{_PIECE}(?:[-_\u058a\u2010\u2011]{_PIECE})*"
_HYPHENATED = rf"[A-Za-z0-9][A-Za-z0-9.,\xad]*(?:-(?:(?:{_INITIALS}+)\.|[A-Za-z0-9\xad]+))+"
_COMPANY = "[A-Z]+(?:(?:(?i:&amp;)|[+&])[A-Z]+)+"
_SLASHED = "[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
_URL_PATH = r"""[^ \t\n"<>|()]+[^ \t\n"<>|.!?(){},-]"""
_EYE = "[-^x=~<>']"

JOINED_WORDS = ("cannot", "gonna", "wanna", "gotta", "lemme", "gimme")
_ENDING_ABBREVIATIONS = (
    "jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thurs fri ala ariz calif colo conn"
    " ct dak fla ga ind kan kans ky md mich minn mo mont neb nev okla penn tenn va vt wis wisc wyo inc co cos"
    " corp ltd plc rt bancorp bhd assn univ intl sys tel est ext sq jr sr bros esq etc al seq bldg blvd rd"
)
_CAPITAL_ABBREVIATIONS = "Az Ark Del Ill La Mass Miss Ore Pa Tex Wash"
_LEADING_ABBREVIATIONS = (
    "mr mrs ms dr drs prof profs sen sens rep reps atty attys lt col gen messrs gov govs adm rev maj sgt cpl"
    " pvt capt st ste ave pres lieut hon brig cmdr comdr pfc spc supt supts det mt ft adj adv asst assoc ens"
    " insp mlle mme msgr sfc invt elec natl dept vs alex wm jos cie cf treas ph"
)
_NUMBER_ABBREVIATIONS = "ca fig figs prop no nos art bldg pp op"
_SENTENCE_STARTS = (
    r"A About According Additionally After An As At But Earlier He Her Here However If In It Last Many More"
    r" Mr\. Ms\. Now Once One Other Our She Since So Some Such That The Their Then There These They This We"
    r" What When While Yet You"
)
_FILE_TYPES = (
    "bat bmp c class cgi cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php pl png ppt"
    " ps py sql tar txt wav x xml zip"
)
# A full stop after any other word of two or more letters is a token of its own.
ABBREVIATIONS = frozenset(
    f"{_ENDING_ABBREVIATIONS} {_CAPITAL_ABBREVIATIONS} {_LEADING_ABBREVIATIONS} {_NUMBER_ABBREVIATIONS}"
    " mfg mtg pte pty ptes ptys ppte ppty pptes pptys".lower().split()
)
_ENDING = (
    f"(?:{_any_case(_ENDING_ABBREVIATIONS)}|{_capitalised(_CAPITAL_ABBREVIATIONS)}"
    r"|(?i:pp?t)[ye][sS]?|(?i:(?:ed|ph)\.d))\."
)

_SINGLE = (("[\x91‘‛‹]", "`"), ("[\x92’›]|&apos;", "'"))
_quote = _replacing(*_SINGLE, ("[\x93“«]", "``"), ('[\x94”»"]|&quot;', "''"))
_unbroken = _replacing((" ", "\xa0"))
_brackets = _replacing((" ", "\xa0"), (r"\(", "-LRB-"), (r"\)", "-RRB-"))
_ampersand = _replacing(("(?i)&amp;", "&"))
_SIGNS = {
    **{"(": "-LRB-", ")": "-RRB-", "[": "-LSB-", "]": "-RSB-", "{": "-LCB-", "}": "-RCB-"},
    **{"¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3", "¢": "cents", "£": "#"},
    **dict.fromkeys("\x80¤₠€", "$"),
}


def _word(token: str) -> str:
    return token.replace("\xad", "") or "-"


_RULES: list[tuple[str, Callable[[str], str]]] = [
    (r"((?i:c\+\+|[cf]#))", str),
    ("(?i:(can(?=not)|gon(?=na)|wan(?=na)|got(?=ta)|lem(?=me)|gim(?=me))(?:not|..))", str),
    ("('[tT])(?i:is|was)", str),
    (f"({_TAG})", _unbroken),
    ("((?i:&(?:md|mdash|ndash);)|[\x96\x97–—―])", _as("--")),
    ("((?i:&amp;))", _ampersand),
    ("((?i:&(?:ht|tl|ur|lr|qc|ql|qr|odq|cdq|#[0-9]+);))", str),
    (f"({_WORD}){_CLITIC}", _word),
    (f"([A-Za-z\xad]*[A-MO-Za-mo-z]\xad*){_NOT}", _word),
    (f"({_WORD})", _word),
    # Words that keep their apostrophe
    (f"({_APOSTROPHE}(?i:n{_APOSTROPHE}?|em|[2-9]0s|till?|cause))", str),
    (f"((?i:[ldj]|dunkin|somethin|ol){_APOSTROPHE})", str),
    (f"([A-HJ-XZn]{_TICK}[{_ALPHA}]{{2,}})", str),
    (f"([{_ALPHA}]+[aeiouyAEIOUY]{_TICK}[aeiouA-Z][{_ALPHA}]*)", str),
    (rf"((?i:cont'd\.?|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l|o{_TICK}o))", str),
    (f"([yY]{_APOSTROPHE})[{_ALPHA}]", str),
    # Addresses
    (r"""((?i:https?)://[^ \t\n"<>|(){}]+[^ \t\n"<>|.!?(){},-])""", str),
    (rf"""((?i:www)\.(?:[^ \t\n"<>|.!?(){{}},]+\.)+[a-zA-Z]{{2,4}}(?:/{_URL_PATH})?)""", str),
    (rf"""((?:[^ \t\n"`'<>|.!?(){{}},-_$]+\.)+(?i:com|net|org|edu)(?:/{_URL_PATH})?)""", str),
    (
        r"""((?:<|&lt;)?[a-zA-Z0-9][^ \t\n"<>|()\xa0{}]*@"""
        r"""(?:[^ \t\n"<>|(){}.\xa0]+\.)*[^ \t\n"<>|(){}.\xa0]+>?)""",
        str,
    ),
    (f"(@[a-zA-Z_][a-zA-Z_0-9]*|#{_LETTER}+)", str),
    (f"({_CLITIC}|{_NOT})[^A-Za-z]", _quote),
    # Numbers
    (f"({_D}{{1,2}}[-/]{_D}{{1,2}}[-/]{_D}{{2,4}})", str),
    (f"([-+]?(?:{_D}*(?:[.:,\xad\u066b\u066c]{_D}+)+|{_D}+))", _word),
    ("([⁺⁻₊₋]?(?:[⁰¹²³⁴-⁹]+|[₀-₉]+))", str),
    (rf"((?:{_D}{{1,4}}[- \xa0])?{_D}{{1,4}}(?:\\?/|⁄){_D}{{1,4}})", _unbroken),
    (
        rf"((?i:-[lr][rcs]b-|c\.d\.s|pro-|anti-|s&(?:amp;)?(?:p-500|ls)|cap{_APOSTROPHE}n|c{_APOSTROPHE}est))",
        _ampersand,
    ),
    (rf"({_SLASHED}(?:\\?/{_SLASHED}){{1,2}})", str),
    (r"([A-Z]*\$|#)", str),
    # Abbreviations. Before a new sentence, "plan B." ends with a full stop and not with an initial.
    (rf"([A-Za-z])\.{_GAP}+(?:{_capitalised(_SENTENCE_STARTS)}|{_TAG}){_GAP}", str),
    (rf"({_any_case(_NUMBER_ABBREVIATIONS)}\.){_GAP}?{_D}", str),
    (r"((?i:pt[ye]|co)\.) (?i:ltd|lim)", str),
    (f"({_ENDING})(?s:..)", str),
    (rf"((?:{_any_case(_LEADING_ABBREVIATIONS)}|[mM][ft][gG])\.)", str),
    (rf"((?:{_INITIALS}*)\.)", str),
    (f"({_INITIALS}*){_GAP}", str),
    (f"({_APOSTROPHE}[0-9][0-9]){_GAP}", str),
    (rf"((?:{_LETTER}|{_D})+(?:\.(?:{_LETTER}|{_D})+)*\.{_any_case(_FILE_TYPES)})(?:{_GAP}|[.?!,])", str),
    *(
        (rf"({word}\.)[,;:、]", spell)
        for word, spell in ((_WORD, _word), (_HYPHENATED, _word), (_COMPOUND, str), (_COMPANY, _ampersand))
    ),
    # Telephone numbers
    (
        r"((?:\([0-9]{2,3}\)[ \xa0]?|\+{0,2}(?:[0-9]{2,4}[- \xa0]){1,2})[0-9]{3,4}[- \xa0][0-9]{3,5})",
        _brackets,
    ),
    (r"((?:\([0-9]{2,3}\)[ \xa0]?|\+{0,2}(?:[0-9]{2,4}[- \xa0]){1,2})[0-9]{6,9})", _brackets),
    (r"((?:\+{0,2}[0-9]{2,4}\.)?[0-9]{2,4}\.[0-9]{3,4}\.[0-9]{3,5})", str),
    # Faces
    (r"([<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]])[^A-Za-z0-9]", _brackets),
    (rf"({_EYE}_{_EYE}|\({_EYE}[_.]?{_EYE}\)|\([\^x=~<>']-[\^x=~<>'`]\))", _brackets),
    # Punctuation
    ('("|(?i:&quot;))', _quote),
    ("(<|(?i:&lt;))", _as("<")),
    ("(>|(?i:&gt;))", _as(">")),
    ("(-+)", lambda dashes: "--" if 2 < len(dashes) < 5 else dashes),
    (r"(\.{3,5}|…)", _as("...")),
    (r"((?:\.[ \xa0]){2,4}\.)", _as("...")),
    (r"(@+|#+|_+|\*+|(?:\\\*){1,3}|[?!]+|<<|>>)", str),
    (f"({_HYPHENATED})", _word),
    (f"({_COMPOUND})", str),
    (f"({_COMPANY})", _ampersand),
    ("(')[A-Za-z][^ \t\n\xa0]", _as("`")),
    (f"({_CLITIC}|{_NOT})", _quote),
    (f"(''|[`‘-‟\x91-\x94‹›«»]{{1,2}}|{_APOSTROPHE})", _quote),
    (rf"([][(){{}},;:、.=/+%&~^|\\⁄⁺⁻₊₋{SYMBOL}])", lambda sign: _SIGNS.get(sign, sign)),
    ("((?i:&nbsp;))", _as("")),
]
RULES = tuple(Rule(re.compile(pattern, re.ASCII), spell) for pattern, spell in _RULES)
