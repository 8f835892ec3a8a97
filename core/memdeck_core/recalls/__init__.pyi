from .recalls import find_recall as find_recall
from .recalls import injected_memories as injected_memories
from .recalls import limitations as limitations
from .recalls import past_recalls as past_recalls
from .transcripts import agent_transcripts as agent_transcripts
