import pytest

from memdeck_core.health import phrases


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("As I said before, the staging database is read-only.", True),
        ("I’ve already told you where the fixtures live.", True),
        ("Once again: no new dependencies.", True),
        ("我之前說過，金額一律用整數。", True),
        ("再说一遍，不要改迁移文件。", True),
        ("Run the tests again.", False),
        ("Add a reminder e-mail.", False),
        ("```\nAs I said before\n```", False),
        ("請再跑一次測試。", False),
    ],
)
def test_saying_it_again(message, expected):
    assert bool(phrases.says_again(message)) is expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("That's outdated.", True),
        ("No, the queue is RabbitMQ.", True),
        ("We don't use Redis anymore.", True),
        ("不對，我們已經改用 pnpm 了。", True),
        ("你记错了。", True),
        ("No, thanks.", False),
        ("What is wrong with this query?", False),
        ("The total on the invoice page is wrong.", False),
        ("建置又報錯了。", False),
        ("沒關係，繼續。", False),
    ],
)
def test_correcting(message, expected):
    assert bool(phrases.corrects(message)) is expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("I found two. Which database does staging use?", True),
        ("Please tell me the bucket's name.", True),
        ("請問你們用哪個套件管理器？", True),
        ("Done. Shall I open a pull request?", False),
        ("Done. Anything else?", False),
        ("修好了。還有什麼需要幫忙的嗎？", False),
        ("Why did it fail? The port was taken. I freed it. It starts now.", False),
        ("Use this:\n```\nwhich python?\n```", False),
    ],
)
def test_asking_for_context(reply, expected):
    assert bool(phrases.asks_for_context(reply)) is expected
