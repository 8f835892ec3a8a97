from .connections import connected_store as connected_store
from .connections import plan_connect as plan_connect
from .connections import plan_disconnect as plan_disconnect
from .opening import AGENTS as AGENTS
from .opening import default_settings as default_settings
from .opening import load_settings as load_settings
from .opening import open_deck as open_deck
from .opening import stores_on_this_machine as stores_on_this_machine
