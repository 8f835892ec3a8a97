from .names import EMBEDDERS as EMBEDDERS
from .names import NO_EMBEDDER as NO_EMBEDDER
