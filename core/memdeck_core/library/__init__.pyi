from .opening import default_settings as default_settings
from .opening import load_settings as load_settings
from .opening import open_deck as open_deck
from .opening import stores_on_this_machine as stores_on_this_machine
