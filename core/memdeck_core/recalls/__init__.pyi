from .past import injected_memories as injected_memories
from .recall import Evidence as Evidence
from .recall import Recall as Recall
from .recalls import find_recall as find_recall
from .recalls import limitations as limitations
