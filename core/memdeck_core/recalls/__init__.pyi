from .calls import agent_transcripts as agent_transcripts
from .recalls import find_recall as find_recall
from .recalls import injected_memories as injected_memories
from .recalls import limitations as limitations
from .recalls import past_recalls as past_recalls
from .recalls import save_recalls as save_recalls
from .saved import read_injected as read_injected
from .saved import report_reply as report_reply
