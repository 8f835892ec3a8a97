from .log import report_reply as report_reply
from .recalls import find_recall as find_recall
from .recalls import injected_memories as injected_memories
from .recalls import limitations as limitations
from .recalls import past_recalls as past_recalls
from .recalls import save_recalls as save_recalls
from .saved import answer_from as answer_from
from .transcripts import agent_transcripts as agent_transcripts
