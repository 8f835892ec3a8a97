"""Erasure and backup reach only the tables and files that are listed, so none may be forgotten."""

import importlib
from pathlib import Path

import memdeck_core
from memdeck_core.store.kept_files import eval_folder, list_kept_files, own_tables_folder
from memdeck_core.store.maintenance.repair import SET_ASIDE
from memdeck_core.store.tables.registry import DECLARED_TABLES, TABLES_BY_NAME
from memdeck_core.store.tables.spec import TableSpec


def specs_in_the_core():
    root = Path(memdeck_core.__file__).parent
    specs = set()
    for path in root.rglob("*.py"):
        if "TableSpec(" in path.read_text("utf-8"):
            name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
            values = vars(importlib.import_module(name)).values()
            specs.update(value for value in values if isinstance(value, TableSpec))
    return specs


def test_every_table_spec_is_listed_once():
    assert specs_in_the_core() == set(DECLARED_TABLES)
    assert len({spec.name for spec in DECLARED_TABLES}) == len(DECLARED_TABLES)


def test_a_spec_names_only_columns_that_it_has():
    for spec in TABLES_BY_NAME.values():
        named = {spec.key, spec.scope, *spec.text, *spec.memory_refs, *spec.event_refs}
        assert named - {None} <= set(spec.schema.names), spec.name


def test_a_file_in_any_of_memdecks_folders_is_listed(deck):
    settings = deck.settings
    folders = (
        settings.cache_dir,
        eval_folder(settings),
        deck.store.location.folder / SET_ASIDE,
        own_tables_folder(settings) / SET_ASIDE,
    )
    files = {folder / "inner" / "file.json" for folder in folders}
    for file in files:
        file.parent.mkdir(parents=True)
        file.write_text("{}")
    assert {path for _, path in list_kept_files(settings)} == files
