import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memdeck_core.text.differences import word_diff
from memdeck_core.text.sameness import same_groups, says_the_same

SAME = [
    ("Backups go to the cold tier.", "  Backups go to the\n  cold tier. "),
    ("The gateway speaks HTTP only.", "the gateway speaks HTTP only"),
    ("The pool size is 40.", "The pool size is 40"),
    ("We don't vendor dependencies.", "We do not vendor dependencies."),
    ("Note: the queue is drained every night.", "The queue is drained nightly."),
    ("Uploads are scanned twice by 3 engines.", "Uploads are scanned twice by three engines."),
    ("In production, the pool size is 40.", "The pool size is 40 in production."),
    ("If the lock is held, the job exits.", "The job exits if the lock is held."),
    ("We sign the releases with cosign.", "The releases are signed with cosign."),
    ("The API uses MySQL; the UI uses Elm.", "The UI uses Elm; the API uses MySQL."),
    ("Ada and Kofi own the parser.", "Kofi and Ada own the parser."),
    ("The SDK supports Go, Rust and Zig.", "The SDK supports Zig, Go, and Rust."),
    ("The certificates are issued by Vault.", "Vault issues the certificates."),
    ("The mail goes to  mx.example.org.", "The mail goes to mx.example.org."),
    ("服务监听 8443 端口。", "服务监听8443端口"),
    ("网关用 Envoy，存储用 Ceph。", "存储用 Ceph，网关用 Envoy。"),
    ("账单模块由陈静维护。", "陈静维护账单模块。"),
]

DIFFERENT = [
    # Roles and values
    ("Ada reviews Kofi's changes.", "Kofi reviews Ada's changes."),
    ("Staging uses MySQL; CI uses SQLite.", "Staging uses SQLite; CI uses MySQL."),
    ("Ada and Kofi own auth and billing.", "Kofi and Ada own auth and billing."),
    ("The proxy is called by the gateway.", "The proxy calls the gateway."),
    ("The box has 4 CPUs and 8 disks.", "The box has 8 CPUs and 4 disks."),
    # Order
    ("Stop the worker. Run the migration.", "Run the migration. Stop the worker."),
    ("Stop the worker; run the migration.", "Run the migration; stop the worker."),
    ("The cache is flushed. The app is started.", "The app is started. The cache is flushed."),
    ("Check live traffic. Stop live traffic.", "Stop live traffic. Check live traffic."),
    ("The job has run. The app has stopped.", "The app has stopped. The job has run."),
    ("The sort uses Date and Name.", "The sort uses Name and Date."),
    ("Build and test the image.", "Test and build the image."),
    ("CI runs lint, build and deploy.", "CI runs deploy, build and lint."),
    ("The index is on tenant and date.", "The index is on date and tenant."),
    ("The lookup order needs env and file.", "The lookup order needs file and env."),
    ("Settings come from ENV or disk.", "Settings come from disk or ENV."),
    ("先用 A，再用 B。", "再用 B，先用 A。"),
    ("停止服务，备份数据。", "备份数据，停止服务。"),
    # The reach of a negation, a condition or a modifier
    ("Not all jobs are retried.", "All jobs are not retried."),
    ("Only admins can read logs.", "Admins can only read logs."),
    ("If CI fails, page Ada and stop.", "Page Ada and stop if CI fails."),
    ("If CI fails, the pod restarts.", "CI fails if the pod restarts."),
    ("On Monday, we agreed to ship.", "We agreed to ship on Monday."),
    ("If the cache is warm, always check.", "Always check if the cache is warm."),
    ("On Friday, revert the commits merged.", "Revert the commits merged on Friday."),
    ("To save time, do not run the suite.", "Do not run the suite to save time."),
    ("The tool supports old tags and branches.", "The tool supports branches and old tags."),
    ("Tokens do not have to be rotated.", "Tokens must not be rotated."),
    ("You can not sign it.", "You can't sign it."),
    # Pronouns
    (
        "Ada owns auth. Kofi owns billing. It is frozen.",
        "Kofi owns billing. Ada owns auth. It is frozen.",
    ),
    ("The API uses Redis. The worker uses it.", "The worker uses it. The API uses Redis."),
    # Punctuation, symbols and units
    ("The service is written in C.", "The service is written in C++."),
    ("Alert when lag > 5.", "Alert when lag >= 5."),
    ("The offset is -5.", "The offset is 5."),
    ("The limit is 1,000.", "The limit is 1.000."),
    ("Deploys are frozen.", "Deploys are frozen?"),
    ("No, retries are allowed.", "No retries are allowed."),
    ("Call save on the record", "Call save! on the record"),
    ("Run docker build .", "Run docker build"),
    ("Copy with rsync src/.", "Copy with rsync src/"),
    ("Re-sign the package.", "Resign the package."),
    ("The link carries 100 Mb per second.", "The link carries 100 MB per second."),
    ("The timeout is 5m.", "The timeout is 5M."),
    # Case
    ("List with ls -r.", "List with ls -R."),
    ("Sort by userId.", "Sort by userid."),
    ("The app reads PORT on start.", "The app reads port on start."),
    ("The app reads PORT on start.", "the app reads port on start."),
    ("Extend the User class.", "Extend the user class."),
    ("Wrap the page in Layout.", "Wrap the page in layout."),
    ("Rename Order to order.", "Rename order to Order."),
    ("Import Redis from the client.", "Import redis from the client."),
    ("Makefile holds the targets.", "makefile holds the targets."),
    ("Docs are in /srv/Docs.", "Docs are in /srv/docs."),
    ("The data stays with US.", "The data stays with us."),
    ("Boolean is preferred in Java DTOs.", "boolean is preferred in Java DTOs."),
    ("Boolean is preferred in Java DTOs.", "Note: boolean is preferred in Java DTOs."),
    ("Boolean is used in DTOs.", "We use boolean in DTOs."),
    ("Log in as Admin", "log in as admin"),
    ("Log in as admin.", "LOG IN AS ADMIN."),
    ("Log in as admin.", "Log In As Admin."),
    ("Main deploys to production.", "main deploys to production."),
    ("Compare with IS in queries.", "Compare with is in queries."),
    ("The keys ARE issued by Vault.", "The keys are issued by Vault."),
    ("The parser supports Go AND Zig.", "The parser supports Go and Zig."),
    ("Push to the Repo.", "Push to the repo."),
    ("Always is the restart policy.", "always is the restart policy."),
    ("Connect as Postgres on staging.", "Connect as postgres on staging."),
    # A final dot
    ("The password is hunter2.", "The password is hunter2"),
    ("The password is swordfish.", "The password is swordfish"),
    ("Sign in with swordfish.", "Sign in with swordfish"),
    ("Unlock it with Tr0ub4dor.", "Unlock it with Tr0ub4dor"),
    ("The PIN is 4821.", "The PIN is 4821"),
    ("密码是 abc。", "密码是 abc"),
    ("The database host is primary.", "The database host is primary"),
    ("Connect to db1.", "Connect to db1"),
    ("Logs go to /var/log/app.", "Logs go to /var/log/app"),
    ("The limits are in app.yaml.", "The limits are in app.yaml"),
    ("Allow addresses in 10.0.", "Allow addresses in 10.0"),
    # Whitespace and quotations
    ("Run rm -rf /tmp/build", "Run rm -rf /tmp/ build"),
    ("db:\n  port: 1", "db:\nport: 1"),
    ("all:\n\tcc main.c", "all:\n    cc main.c"),
    ("make clean\nmake all", "make clean make all"),
    ('Split on "a  b".', 'Split on "a b".'),
    ("The banner says `don't panic`.", "The banner says `do not panic`."),
    ("Use each instead of map.", "Use every instead of map."),
    # Look-alikes
    ("Log in as admin.", "Log in as \u0430dmin."),
    ("Pass --force.", "Pass \u2013force."),
    ("The area is 10².", "The area is 102."),
    ("The host is db1.", "The host is db\u200b1."),
    ("The city is Maße.", "The city is Masse."),
    ("The restart policy is Always.", "The restart policy is always."),
    ("The country code is NO.", "The country code is no."),
    ("the database user is postgres.", "The database user is Postgres."),
    ("Main is the default branch.", "main is the default branch."),
    ("the limit is measured in mb.", "The limit is measured in Mb."),
    ("The call needs latitude and longitude.", "The call needs longitude and latitude."),
    ("The range needs 1 and 5.", "The range needs 5 and 1."),
    ("Deploys require build, test and release.", "Deploys require release, build and test."),
    ("Ada and Kofi must approve in turn.", "Kofi and Ada must approve in turn."),
    ("Web and Worker use 8080/9090.", "Worker and Web use 8080/9090."),
    ("On Friday, cancel the meeting.", "Cancel the meeting on Friday."),
    ("Before 2020, the job deletes records.", "The job deletes records before 2020."),
    ("With admin rights, list accounts.", "List accounts with admin rights."),
    ("To debug, disable the option.", "Disable the option to debug."),
    ("Traffic is over 443.", "Traffic is above 443."),
    ("Polish labels ship on Friday.", "polish labels ship on Friday."),
    ("Windows are reset nightly.", "windows are reset nightly."),
    ("Keys rotate daily. Admin holds them.", "Keys rotate daily. admin holds them."),
    ("The zone points at edge.example.net.", "The zone points at edge.example.net"),
    ("Resolve db.prod.svc.cluster.local.", "Resolve db.prod.svc.cluster.local"),
    ("The CNAME must be example.com.", "The CNAME must be example.com"),
    ("The error message is can't connect.", "The error message is cannot connect."),
]


@pytest.mark.parametrize(("first", "second"), SAME)
def test_harmless_differences_are_the_same(first, second):
    assert says_the_same(first, second)
    assert same_groups([second, "Something else.", first]) == [[0, 2]]


@pytest.mark.parametrize(("first", "second"), DIFFERENT)
def test_any_other_difference_is_not(first, second):
    assert not says_the_same(first, second)
    assert not says_the_same(second, first)
    assert same_groups([first, second]) == []


def test_the_shared_pairs():
    path = Path(__file__).parents[3] / "shared/data/merge_pairs.jsonl"
    if not path.exists():
        pytest.skip("merge_pairs.jsonl is not part of the repository")
    pairs = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    merged = [pair for pair in pairs if same_groups([pair["a"], pair["b"]])]
    assert all(pair["same"] for pair in merged)
    assert len(merged) >= 0.4 * sum(pair["same"] for pair in pairs)


_PIECES = st.sampled_from(
    [
        *[
            "if",
            "In",
            "the",
            "and",
            "or",
            "both",
            "by",
            "is",
            "owned",
            "has",
            "2",
            "uses",
            "to",
            "Note:",
            "don't",
            "用",
            ",",
            ";",
            ".",
            "`",
            "'",
            "。",
        ],
        "\n",
        "",
    ]
)
_TEXTS = st.lists(_PIECES, max_size=9).flatmap(
    lambda pieces: st.sampled_from([" ".join(pieces), " ".join(pieces).replace(" ,", ",")])
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(_TEXTS, _TEXTS)
def test_the_rule_is_symmetric_and_a_diff_keeps_both_texts(first, second):
    assert says_the_same(first, second) == says_the_same(second, first)
    assert ["".join(run.text for run in side) for side in word_diff(first, second)] == [
        first,
        second,
    ]


def test_a_diff_marks_whole_words_and_single_chinese_characters():
    sides = word_diff("Pin it to 1.26.18 重试三次", "Pin it to 1.26.8 重试五次")
    changed = [[run.text for run in side if run.changed] for side in sides]
    assert changed == [["1.26.18", "三"], ["1.26.8", "五"]]
