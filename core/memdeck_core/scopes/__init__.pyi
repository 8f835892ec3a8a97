from .browse import Browsed as Browsed
from .browse import Narrowing as Narrowing
from .catalog import ScopeInfo as ScopeInfo
from .catalog import current_scope as current_scope
from .catalog import list_scopes as list_scopes
from .catalog import resolve_scope as resolve_scope
from .catalog import scope_names as scope_names
from .folders import PROJECT_PREFIX as PROJECT_PREFIX
