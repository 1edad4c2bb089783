"""What a translation must keep of its source: numbers, addresses and negations."""

import re
from collections import Counter

from helpers.typed.spelling import WORD, Spelling

ADDRESS = r"(?<![\w.+-])(?:[\w.+-]+@[\w.-]+\w|(?:https?://)?(?:[\w-]+\.)+[a-z]{2,4}\b(?:/\S*\w)?)"
LITERAL = re.compile(rf"{ADDRESS}|\d+(?:[.,:]\d+)*")
QUANTITY = re.compile(r"\d{1,3}(\.\d{3})+(,\d+)?|\d+,\d+")  # as German and Spanish write one
NEGATION = r"(?i)\b(nichts?|kein\w*|nie(mals|mand\w*)?|nirgend\w+|weder|ohne|no|nunca|nadie)\b"
NEGATED = r"(?i)\b(no|not|never|nobody|none|nothing|nowhere|neither|without|cannot)\b|n't|less\b"
STAND_INS = {"8": "eight", "6": "six", "5": "five", "4": "four", "3": "three", "7": "seven"}


class Source:
    def __init__(self, text: str, spelling: Spelling) -> None:
        self.text, self.spelling, self.is_short = text, spelling, len(text.split()) <= 2
        is_into_english = spelling.into == "en" and spelling.language in ("de", "es")
        self.negation = is_into_english and re.search(NEGATION, text)
        marks = str.maketrans(".,", ",.") if is_into_english else {}  # 1.000 is 1,000
        self.typed = LITERAL.findall(text)
        self.wanted = [it.translate(marks) if QUANTITY.fullmatch(it) else it for it in self.typed]

    def lost(self, translation: str) -> list[str]:
        return list((Counter(self.wanted) - Counter(LITERAL.findall(translation))).elements())

    def completed(self, translation: str) -> str:
        return translation + "".join(f" [{it}]" for it in self.lost(translation))

    def faults(self, translation: str) -> list[str]:
        faults = [f"{it} was left out, so it follows in brackets" for it in self.lost(translation)]
        if self.negation and not re.search(NEGATED, translation):
            faults.append(f"the negation {self.negation[0]!r} seems to be lost")
        if self.is_short and len(words := WORD.findall(translation.lower())) > len(set(words)):
            faults.append("the translation repeats itself")
        return faults

    def notes(self, translation: str, unknown: list[str]) -> list[str]:
        gone = [word for word in WORD.findall(self.text) if word not in translation]
        new = [word for word in gone if word.lower() in unknown or not self.spelling.usual(word)]
        names = [word for word in gone if word not in new and word in self.spelling.names.split()]
        notes = [f"the model doesn't know {word}" for word in new]
        notes += [f"the translation lacks the name {word}" for word in names]
        notes += ["so short an input gives the model little to go on"] * self.is_short
        return self.faults(translation) + notes

    def disguised(self, digits: str) -> str:
        """With a digit, which a model can copy, standing in for each number and address."""
        stand_ins = iter(digits)
        return LITERAL.sub(lambda match: next(stand_ins, match[0]), self.text)


def restored(text: str, digits: str, literals: list[str]) -> str:
    swaps = {k: it for d, it in zip(digits, literals, strict=False) for k in (d, STAND_INS[d])}
    return re.sub(r"\d+|[^\W\d]+", lambda word: swaps.get(word[0].lower(), word[0]), text)
