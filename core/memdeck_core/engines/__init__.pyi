from .cluster import ray_engine as ray_engine
from .engine import LOCAL as LOCAL
from .engine import Engine as Engine
