"""How a corpus spells its words, and so how to read a line typed another way."""

import re
from collections import Counter
from math import inf
from typing import Any

from helpers.corpus import Corpus
from helpers.text import normalise, spacy_language

SPELLINGS = "spellings.json"  # in a run's folder
WRITTEN_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss"})
COMMON = 150  # the rank by frequency within which articles and prepositions lie
FAMILIAR = 1500  # and everyday nouns

WORD = r"[^\W\d_]+"
# Tags, emphasis, a list's mark and terminal colours. The model never sees them.
MARKUP = r"</?[A-Za-z][^<>]{0,200}>|[`*~]++|^[-–•>#]++(?= )|\x1b\[[\d;]*\w"
# A literal is to come through unchanged: an address, a number with its sign and unit, a
# code such as A380, or a symbol.
LITERAL = (
    r"(?<![\w.+-])(?:[\w.+-]++@[\w.-]*\w|(?:\w++://|www\.)[^\s<>]*[\w/]"
    r"|(?:[\w-]++\.)+(?:com|org|net|edu|gov|info|io|eu|de|at|ch|uk|pdf|jpg|png|txt)\b)"
    r"|(?<!\w)(?:[-+−±#]|[$€£§] ?){0,2}(?:[A-Z]++-)?[^\W\d]*+\d\w*+(?:[-–.,:/ ]\d\w*+)*"
    r"(?: ?(?:[%‰$€£¥]|°[CF]?"
    r"|(?:km/h|[kcm]?m²?|[km]?g|m?l|k?W|[KMGT]B|Euro|EUR|USD)\b(?!-)))?"
    r"|&#?\w++;|\{\w*+\}|[#@]\w++|\b[^\W_]++_\w*[^\W_]"
    r"|[$€£¥%§+=×<>|©®°¼½¾\u2100-\u2bff\U0001f000-\U0001faff\ufe0f]++"
)
NOT_LANGUAGE = f"{MARKUP}|{LITERAL}"

# Whatever matches outside the group is skipped, with any stop in it.
END = (
    r"(?P<end>(?<![.!?…])[.!?…]++[“”\"')]*+(?= )|[.!?](?=[^\W\d_]{2})|。)"
    rf"|{NOT_LANGUAGE}"
    r'|(?<=\w )[„“"(][^„“”"()]{0,30}[^.!?“”")][“”")]'  # a short quotation, as of a sign
    r'|(?<=[\w:] )[„“"][^„“”".]{0,30}(?:\.\.\.|…)(?= )'  # or as far as a pause in one
)
# These end a sentence unless a small letter follows. Jan and Max are names.
MAY_END = r"(\.\.|…|[.!?][“”\"')]|\b(?i:usw|etc|Jan|Max)\.)$"
# As in "am 3. Mai", or initials. After "die" it is in doubt: "Er trägt die 12."
SHORT_FORM = (
    r"(\b(?i:am|im|vom|zum|zur|beim|bis|das|de[mns]|eine[mns]|([mds]ein|ihr)(e[mnrs]?)?)"
    r" \d\d?\.(\d\d?\.)?|\b([A-Z]\.){2})$"
)
# A sentence's first letter, unless it starts an address or a word like "iPhone".
FIRST_LETTER = rf"^[ ¿¡„\"'(]*+(?!{NOT_LANGUAGE})\w(?![A-Z])"


def words_of(text: str) -> list[str]:
    """The words that are language."""
    return re.findall(WORD, re.sub(NOT_LANGUAGE, " ", text))


def learn_spellings(corpus: Corpus) -> dict[str, str]:
    """What `Spelling` is made of, from the training split."""
    first: set[str] = set()
    inside: Counter[str] = Counter()
    for source, _ in corpus.train:
        words = re.findall(WORD, normalise(source))
        first.update(words[:1])
        inside.update(words[1:])
    openers = set(map(str.lower, first)) - set(map(str.lower, inside))
    return {
        "language": corpus.languages[0],
        "into": corpus.languages[1],
        "words": " ".join(word for word, _ in inside.most_common()),
        "openers": " ".join(sorted(openers)),
    }


class Spelling:
    """`words` are as spelt inside a sentence, commonest first.

    `openers` were seen only as a first word, whose capital says nothing.
    """

    def __init__(
        self, language: str, words: str, openers: str = "", into: str = "en", **_: Any
    ) -> None:
        self.language = language
        self.into = into
        self.ranks = {word: rank for rank, word in enumerate(words.split(), 1)}
        # Where most words have a capital, as in German, a new one probably does too.
        capitals = sum(map(str.istitle, self.ranks))
        self.guess = str.capitalize if 2 * capitals > len(self.ranks) else str.lower
        rarest_first = [*map(self.guess, openers.split()), *reversed(self.ranks)]
        self.commonest = {
            each.lower().translate(WRITTEN_OUT): each for each in rarest_first
        }

    def usual(self, word: str) -> str:
        """Its commonest spelling, whatever its case and umlauts. Empty if it is new."""
        return self.commonest.get(word.lower().translate(WRITTEN_OUT), "")

    def has_odd_case(self, word: str) -> bool:
        """Whether a common word has a case that is rare inside a sentence: "Ein"."""
        other = self.ranks.get(word[:1].swapcase() + word[1:], inf)
        return other <= COMMON and self.ranks.get(word, inf) > 10 * other

    def sentences(self, line: str) -> list[str]:
        """A line's sentences, with the capitals or the umlauts that it lacks.

        A model that is given two sentences may drop one, so a stop in doubt is an end.
        """
        if self._lacks_cases(line):
            line = re.sub(
                f"{NOT_LANGUAGE}|(?P<word>{WORD})", self._with_usual_case, line
            )
        elif not re.search("[äöüß]", line):
            line = re.sub(f"{NOT_LANGUAGE}|{WORD}", self._with_umlauts, line)
        pieces = []
        start = 0
        for match in re.finditer(END, line):
            piece = line[start : match.end()]
            rest = line[match.end() :][:40]
            if match["end"] and rest and self._ends(piece, rest):
                pieces.append(piece)
                start = match.end()
        pieces = list(filter(None, map(str.strip, [*pieces, line[start:]])))
        return [
            re.sub(FIRST_LETTER, lambda match: match[0].upper(), it) for it in pieces
        ]

    def _lacks_cases(self, line: str) -> bool:
        words = " ".join(words_of(line))
        if words.islower() or (words.isupper() and " " in words):
            return True
        # As in "Ein hund läuft durch den schnee" and "Ein Hund Läuft Durch Den Schnee".
        inner = words_of(re.sub(r"(^|[.!?…] )\W?\w+", " ", line))
        cases = {word[0].isupper() for word in inner}
        return len(cases) == 1 and sum(map(self.has_odd_case, inner)) > 1

    def _with_usual_case(self, match: re.Match[str]) -> str:
        word = match["word"]
        return (self.usual(word) or self.guess(word)) if word else match[0]

    def _with_umlauts(self, match: re.Match[str]) -> str:
        word = match[0]
        usual = self.usual(word)
        if not 0 < len(usual) < len(word):
            return word
        if word.islower():
            return usual if usual.islower() else word  # "schoss" is not "Schoß"
        # Straight after a noun it may be a name, as in "Herr Weiss".
        before = match.string[: match.start()].rstrip().rpartition(" ")[2]
        follows_noun = before.isalpha() and (self.usual(before) or before).istitle()
        is_noun = usual.istitle() and self.ranks.get(usual, inf) <= FAMILIAR
        is_name = word.isupper() or (follows_noun and not is_noun)
        return word if is_name else usual.title()

    def _ends(self, piece: str, rest: str) -> bool:
        tail = piece[-30:]  # enough for its last two words
        last = tail.split()[-1].lstrip('(„"')
        following = rest.lstrip().partition(" ")[0]
        # In a line with capitals, a new word such as "Hauptstr." may be cut short.
        is_new = piece.lstrip()[0].isupper() and not self.usual(last[:-1])
        if re.search(MAY_END, tail) or (is_new and following.islower()):
            return not following.islower()
        known = spacy_language(self.language).Defaults.tokenizer_exceptions
        is_abbreviation = last.endswith(".") and (
            last in known or last.lower() in known
        )
        if is_abbreviation or re.search(SHORT_FORM, tail):
            return following.istitle() and self.has_odd_case(following)  # as "Ein" has
        return True
