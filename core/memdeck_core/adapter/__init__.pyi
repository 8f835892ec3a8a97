from .checks import CheckReport as CheckReport
from .checks import Status as Status
from .recalls import Evidence as Evidence
from .recalls import Recall as Recall
