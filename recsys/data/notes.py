"""What was done to the data, in sentences for people and in numbers for tracking."""

import logging
from dataclasses import dataclass, field


@dataclass
class Notes:
    sentences: list[str] = field(default_factory=list)
    counts: dict[str, float] = field(default_factory=dict)

    def say(self, sentence: str) -> None:
        if sentence not in self.sentences:
            self.sentences.append(sentence)

    def count(self, name: str, number: float, sentence: str = "") -> None:
        """Add to a count. The sentence is said unless there was nothing to count."""
        self.counts[name] = self.counts.get(name, 0) + float(number)
        if number and sentence:
            self.say(sentence)

    def log(self) -> None:
        for sentence in self.sentences:
            logging.getLogger("recsys").info("%s", sentence)
