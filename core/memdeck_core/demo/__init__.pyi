from .build import CONVERSATIONS as CONVERSATIONS
from .build import open_demo as open_demo
from .build import write_demo as write_demo
