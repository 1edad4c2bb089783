"""Carry a number through a model that would garble it, by putting a familiar one in its place."""

import re
from collections import Counter

NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
# Each with the word that the model may write for it. Captions have few of the first by chance.
STAND_INS = {
    "8": "eight",
    "6": "six",
    "5": "five",
    "4": "four",
    "3": "three",
    "10": "ten",
    "7": "seven",
    "2": "two",
}


def lost(source: str, translation: str) -> list[str]:
    """The source's numbers that the translation lacks. A decimal comma may become a point."""
    written, missing = Counter(NUMBER.findall(translation.replace(",", "."))), []
    for number in NUMBER.findall(source):
        written[same := number.replace(",", ".")] -= 1
        if written[same] < 0:
            missing.append(number)
    return missing


def with_all(source: str, translation: str) -> str:
    """The last resort: what is still lost follows in brackets."""
    return " ".join([translation, *(f"[{number}]" for number in lost(source, translation))])


class Swap:
    """A sentence with stand-ins for its numbers. Each `attempt` has other ones."""

    def __init__(self, source: str, translation: str, attempt: int) -> None:
        """A number that `translation` already has as a word, as in "two dogs", can't stand in."""
        taken = set(re.findall(r"\w+", translation.lower()))
        stand_ins = [*STAND_INS][attempt:] + [*STAND_INS][:attempt]
        stand_ins = [digits for digits in stand_ins if STAND_INS[digits] not in taken] or stand_ins
        self.numbers = NUMBER.findall(source)
        self.swaps = dict(zip(dict.fromkeys(self.numbers), stand_ins, strict=False))
        self.sentence = NUMBER.sub(lambda number: self.swaps.get(number[0], number[0]), source)

    def undo(self, translation: str) -> str:
        """Empty if stand-ins came back too often, since one could then be another number."""
        forms = {
            form: n for n, digits in self.swaps.items() for form in (digits, STAND_INS[digits])
        }
        pattern = rf"\b({'|'.join(forms)})(?:(?<=\d)(?!\d)|\b)"
        text, count = re.subn(pattern, lambda form: forms[form[0].lower()], translation, flags=re.I)
        return text if count <= len(self.numbers) else ""
