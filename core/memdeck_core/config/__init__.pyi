from .agent import GLOBAL as GLOBAL
from .logfile import log_failure as log_failure
from .options import read_layer as read_layer
from .places import Places as Places
from .sections import DashboardSettings as DashboardSettings
from .sections import FleetSettings as FleetSettings
from .sections import ServerLimits as ServerLimits
from .sections import Stages as Stages
