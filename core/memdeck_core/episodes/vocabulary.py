"""The words that callers and models choose from. Start-up imports this, so it stays light."""

from typing import Literal

Role = Literal["user", "assistant"]
Detail = Literal["auto", "none", "low", "high"]
Rating = Literal["again", "hard", "good", "easy"]
Label = Literal["relevant", "noise", "misleading"]
Category = Literal[
    "identity",
    "preference",
    "interest",
    "personality",
    "relationship",
    "experience",
    "goal",
    "guideline",
]

SURPRISE = {"low": 0.2, "high": 0.6, "extremely_high": 0.9}
KEY_MOMENT = 0.7
"""An episode with at least this much surprise is a key moment."""

BY_MODEL = "model"
BY_EXTRACTION = "extraction"
"""These say whether a chat model wrote an episode's summary, or its own sentences make it up."""
