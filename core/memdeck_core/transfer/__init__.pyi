from .backup import plan_backup as plan_backup
from .exporting import export as export
from .importing import plan_import as plan_import
from .restore import plan_restore as plan_restore
from .source import ImportSource as ImportSource
