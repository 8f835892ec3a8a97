from .chat import choose_chat as choose_chat
from .embedder import EMBEDDERS as EMBEDDERS
from .embedder import NO_EMBEDDER as NO_EMBEDDER
