import json

import pytest

from tests.support.cli import memdeck, memdeck_json
from tests.support.evals import manifest, write
from tests.support.stores import fingerprint

CASE = {"prompt": "Which port?"}


def test_import_replaces_whole_only_when_forced_and_survives_its_own_pack(tmp_path):
    here = ("--eval-store", tmp_path / "evals")
    target = tmp_path / "evals/benchmarks/pack"
    source = write(tmp_path / "source/manifest.json", manifest(CASE))
    write(source.with_name("extra.json"), {})
    assert memdeck_json("benchmark-validate", source.parent)["totalCases"] == 1
    assert not memdeck_json("benchmark-import", source.parent, *here)["overwritten"]
    before = fingerprint(tmp_path / "evals")
    assert "--force" in memdeck("benchmark-import", source, *here, exit_code=1).stderr
    memdeck("benchmark-import", source, "--force", "--read-only", *here, exit_code=1)
    memdeck("benchmark-import", target, "--force", *here)
    assert fingerprint(tmp_path / "evals") == before
    assert memdeck_json("benchmark-import", source, "--force", *here)["overwritten"]
    assert [path.name for path in target.iterdir()] == ["manifest.json"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_manifest_reads_the_same_in_any_unicode_encoding(tmp_path, encoding):
    path = tmp_path / "manifest.json"
    path.write_text(json.dumps(manifest(CASE, title="Café 库存"), ensure_ascii=False), encoding)
    assert memdeck_json("benchmark-validate", path)["title"] == "Café 库存"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_a_manifest_whose_encoding_would_be_a_guess_is_refused(tmp_path, encoding):
    path = tmp_path / "manifest.json"
    path.write_text(json.dumps(manifest(CASE, title="Café"), ensure_ascii=False), encoding)
    assert "Save it as UTF-8" in memdeck("benchmark-validate", path, exit_code=1).stderr
