from .engine import LOCAL as LOCAL
from .engine import Engine as Engine
