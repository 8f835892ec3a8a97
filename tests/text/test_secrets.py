import re
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from memdeck_core.text.secrets import MASK, SUSPECT, find, mask, masked_start, redact
from tests.support.credentials import filled

# The secret is what stands between the guillemets.
HOLDING = [
    "The NAS unlocks with «Gravel&Trumpet604».",
    "Para entrar al router, la clave es «Membrillo_4417».",
    "登录口令改成了 «Yinxing#5207»，用户名不变。",
    'The client has "clientSecret": "«OhodnYWZynrokmfcqGLKxdRrYSpWnlpo»".',
    "Send Cookie: rota_session=«<alnum:48>»",
    "Deploy with «AKIA<upper:16>» from the runner.",
    "The bot pushes as «ghp_<alnum:36>».",
    "«sk_live_<alnum:60>» charges real cards.",
    "Use «xoxb-<digits:11>-<digits:12>-<alnum:24>» for alerts.",
    "The session was «eyJ<alnum:20>.eyJ<alnum:30>.<alnum:43>», now expired.",
    "Connect to postgres://app:«<alnum:9>»@db.internal/shop",
    "The cache is redis://:«tulips»@cache:6379/0",
    "-----BEGIN EC PRIVATE KEY-----\n«<alnum:64>\n<alnum:12>==»\n-----END EC PRIVATE KEY-----",
    "curl -H 'Authorization: Bearer «<alnum:32>»' localhost",
    "DB_PASSWORD=«tulips»",
    "The admin password is «Tulip<digits:2>**» now.",
    '{"client_secret": "«<alnum:28>»"}',
    "The password for the staging admin is «Tulip<digits:2>!», as of May.",
    "The wifi passphrase is '«blue horse river»'.",
    "We rotated the webhook secret to «<hex:32>».",
    "Use «<alnum:24>» as the search API key.",
    "Run mysql -u root -p«Tulip<digits:3>» to get in.",
    "测试库的密码是«Tulip<digits:4>»，不要外传。",
    "Das Kennwort für den Router lautet «Tulpe<digits:3>!x».",
    "La contraseña del wifi es «Clavel<digits:4>».",
    "管理画面のパスワードは «Sakura<digits:3>» です。",
    "パスワードは「«blue horse»」です。",
    "The importer signs in with «qzt_<alnum:32>» every night.",
]
CLEAN = [
    "- **Reset Password Screen**: sends a link by mail.",
    "[1Password setup](reference_1password_tiers.md) lists the vaults.",
    "The admin page is built with Bootstrap5 and react@18, and you log in with OAuth2.",
    "The docs use AKIAIOSFODNN7EXAMPLE and wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY as the secret.",
    r"Read it with grep -oP 'DB_PASSWORD=\K.*' .env",
    "The charge failed for cus_<alnum:24> in session ses_<alnum:26>.",
    "Das Passwort ist mindestens zwölf Zeichen lang.",
    "La contraseña es obligatoria.",
    "Passwords are hashed with Argon2id, and the password minimum is 12 characters.",
    "The API key is read from PAYMENTS_API_KEY.",
    "DB_PASSWORD=${DB_PASSWORD} and url postgres://app:<password>@db/shop",
    "The token is stored in ~/.config/tool/token.json.",
    "password = os.environ['PASSWORD']",
    "The fix is in commit <hex:40>.",
    "The cache key is <hex:32>.",
    "The password reset link is valid for 30 minutes.",
    "Key files start with -----BEGIN RSA PRIVATE KEY----- on their own line.",
    "The token limit is 128000 and the secret name is prod/db/main.",
    "Read src/components/checkout/PaymentForm2.tsx about the APPLICATIONSETTINGS1 table.",
]


@pytest.mark.parametrize("template", HOLDING)
def test_exactly_the_secret_is_masked(template):
    marked = filled(template)
    text = re.sub("[«»]", "", marked)
    assert mask(text) == re.sub("(?s)«.*»", MASK, marked)
    assert not find(redact(text))
    assert pc.match_substring_regex(pa.array([text]), SUSPECT)[0].as_py()


@pytest.mark.parametrize("template", CLEAN)
def test_talk_of_secrets_is_not_one(template):
    assert find(filled(template)) == []


def test_threads_agree():
    texts = [filled(template) for template in (*HOLDING, *CLEAN)] * 5
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(find, texts)) == [find(text) for text in texts]


def test_a_secret_that_the_cut_splits_is_still_masked():
    text = filled("  The bot pushes as ghp_<alnum:36>, " + "and so on " * 1000)
    assert masked_start(text, 27) == f"The bot pushes as {MASK}, "
    assert masked_start("Short.", 27) == "Short."
