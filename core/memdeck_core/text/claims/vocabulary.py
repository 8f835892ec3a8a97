"""The words by which a claim is read, in English, German, Spanish, Chinese and Japanese.

In every list `_` joins the words of a phrase. A group of words goes by its first.
"""

FILLERS = """
a an the is are was were be been being am do does did done has have had of and or that which who it
its we our us i my me you your their they them his her he she this these those there here s to in
on at by for with from as into via through under per can will should must shall may might would get
gets got always also very really just
roughly approximately around recently usually all any each every some please remember note so then
 up about
when where what while since because both take takes taken place happen happens make makes made go
goes going put use uses used using usage run runs running ran need needs needed require requires
required set stay stays currently still project repo repository codebase team one thing way handle
handled handles manage managed manages written write built based done system tool format formatted
der die das den dem des ein eine einen einem einer ist sind wird werden wurde wurden war hat haben
wir ich sie er es und oder mit für von vom im am um auf bei beim zu zum zur als aus an muss müssen
soll sollen kann immer jede jeden jeder alle statt finden erfolgt läuft laufen verwenden verwendet
nutzen nutzt benutzt beträgt liegt lang projekt sein seine ihre
el la los las un una unos unas es son está están se de del al en con por para y o que le les lo su
sus como cada todas todos siempre debe deben hace hacen hacer hagas usa usan usamos usar utiliza
utilizamos realiza ejecuta ejecutan ejecutar proyecto hay ha han
的 了 是 在 都 要 把 被 对 向 给 和 与 由 为 用 来 会 请 每 每次 这个 使用 采用 进行 必须 需要 项目
 我们 我
已经 已 一律 统一 先 使 行 実行 設定 必ず 毎 毎週 利用 プロジェクト
"""
NEGATIONS = """
not no never cannot without none nobody nothing neither avoid avoids forbidden prohibited banned
disallowed stopped quit dropped was_removed been_removed discontinued shut_down out_of_the optional
blocks blocked denies opcional 可选 任意 nicht nie niemals kein keine keinen keinem keiner ohne
verboten nunca jamás sin prohibido tampoco 不 没 沒 没有 未 无需 勿 别 禁止 不要 不能 不得 不再 ない
ません ず 不要 不可 廃止
"""
CHANGES = """
now anymore no_longer switched switch moved migrated changed replaced upgraded raised lowered
increased_to reduced_to bumped postponed rescheduled taken_over took_over instead relocated
rewritten ported sold pushed_to graduated extended_to shortened downgraded became these_days
from_now_on going_forward as_of stopped dropped gone jetzt nun inzwischen mittlerweile umgestiegen
umgestellt umgezogen gewechselt geändert verschoben ab_sofort nicht_mehr ahora ya mudó cambió
cambiamos migramos migrado pasamos pasó 现在 改为 改用 改成 改到 搬到 迁移 切换 换成 升级 调整 不再
移行 変更 引っ越 切り替 今は 現在
"""
ADDITIONS = """
also too additionally another as_well is_a is_an one_of support supports supported know knows speak
speaks fluent experience familiar can_program available translated works_with works_on integrates
compatible accept accepts offers provides bindings visited has_used has_tried been_to plays learning
owns_a allergic auch außerdem spricht kennt unterstützt gibt_es übersetzt también además habla sabe
admite soporta disponible traducida traducido 也 还 另外 会说 支持 熟悉 話せ 対応
"""
"""After one of these, a second name or choice adds to the first and does not displace it."""
RELATIVES = """
sister brother mother father parents wife husband partner son daughter friend colleague boss dog cat
schwester bruder mutter vater hermana hermano madre padre hija hijo 妹 姐 哥 弟 妻 母 父 儿子 女儿
姉 兄
"""
DIRECTIONS = "to into from onto than over nach zu von hacia desde 到 从 向 から"
"""Things that change places around one of these swap roles."""
PAST = """
was were took had weighed reached measured visited delivered added created wrote scored spent sold
war waren lag hatte betrug fue hubo tuvo era だった でした
"""
PREPOSITIONS = "for in on at during when if with of für im bei wenn para en cuando si"
VERBS = """
is are was were has have use uses must should can may will run runs listens lives live needs need
requires expire expires prefers prefer likes owns holds keeps takes goes go returns supports allows
ist sind wird werden läuft hat nutzt es son usa tiene se 是 为 使用 用 由 在
"""

SYNONYMS = """
user users nutzer nutzerin nutzers benutzer benutzerin benutzers usuario usuaria 用户 ユーザー
name named called call heißt llama nombre 名字 名叫 叫 名前
reside lives live living based_in resides home_is wohnt wohnort lebt vive 住在 居住地 居住 住 住まい
employ works_at work_at works_for employed job_at employer arbeitet_bei trabaja_en 就职 勤務
job works_as occupation profession beruf 职业 職業
owner owns own owned responsible in_charge maintains maintained maintainer lead leads leitet
 looks_after zuständig verantwortlich betreut responsable a_cargo encarga 负责人 负责 担当者 担当
env env_vars environment_variables
keep kept keeps store stored stores save saved retain retained retention holds aufbewahrt
 gespeichert aufbewahrungsfrist guardan guarda conservan 保留 保存 存储 存放
expire expires expiry times_out time_out timeout ttl valid last lasts lifetime caduca expira 过期
 超时
 有效期 タイムアウト 有効期限
limit limited maximum max at_most up_to capped cap máximo límite höchstens maximal 上限 最多 最大
minimum min at_least or_later and_later mindestens mínimo 至少 最低
deploy deploys deployed deployment deployments release releases released ship ships deployen
 despliegue despliegues desplegamos 发布 部署 上线 リリース デプロイ
host hosted hosts hosting
test tests testing tested pruebas prueba 测试 テスト
database db databases datenbank base_de_datos 数据库 データベース
dependency dependencies package packages deps abhängigkeiten dependencias 依赖 パッケージ
answer answers reply replies response responses respond responds antwort antworten respuesta
 respuestas 回答 回复 返答 返信
pr prs pull_request pull_requests merge_request
approve approval approvals approved reviewer reviewers sign_off
config configuration settings
documentation docs doc
app application apps
directory folder dir
delete deleted deleting remove removed removing erase
edit edited modify modified
start launch starts starting
ask confirm confirmation
choose chose chosen picked selected decided
image images picture pictures photo photos
child children kid kids
mode theme modus tema 模式 主题 モード
timezone time_zone zeitzone zona_horaria 时区 タイムゾーン
birthday geburtstag cumpleaños 生日 誕生日
color colour farbe 颜色
drink beverage getränk bebida 饮料 飲み物
email emails mail e-mail
lint linter linting
indent indentation indented einrückung 缩进 インデント
auth authentication authenticated
learn learning studying studies
money monetary
backup backups gesichert copia_de_seguridad copias_de_seguridad sicherung 备份 バックアップ
log logs protokolle registros 日志 ログ
port puerto 端口 ポート
reset resets wipe wiped cleared purged
generate generated generates create created creates erstellt erstellen generan generamos 生成 作成
send sends sent verschickt verschicken gesendet senden envían enviamos envía 发送 送信
refresh refreshed refreshes
error errors failure failures fehler errores 错误 エラー
meeting meetings meets besprechung reunión 会议 会議
allergy allergies allergic allergisch allergie alérgico alérgica alergia 过敏 アレルギー
locate located lies sits contains
bug bugs defect
customer customers kunde kunden cliente clientes 客户 顧客
main primary
"""
"""Each line, with those indented under it, is one group."""

SINGLE_VALUED = """
name reside employ job owner timezone birthday favourite default main manager host address region
editor license licence email phone car age language version port prefer primary codename level theme
mode shell provider framework
"""
"""A thing has only one of these, so a second value displaces the first."""

OPPOSITES = """
like likes liked love loves enjoy enjoys adores fan fond prefer prefers preferred preference
 favourite favorite rather of_choice want wants mag liebt bevorzugt liebsten möchte gern gerne gusta
 gustan encanta prefiere favorito favorita 喜欢 最喜欢 最爱 爱 偏好 好き 好む 好み 大好き
 / dislike dislikes hate hates detests loathes not_stand hasst odia detesta 讨厌 嫌い 苦手
enabled enable turned_on switched_on is_on be_on active aktiviert activado activada 开启 启用 打开
 有効
 / disabled disable turned_off switched_off off inactive deaktiviert desactivado desactivada 关闭
 禁用 無効
increase increases increased faster higher / decrease decreases decreased reduces slower lower
public öffentlich público 公开 公開 / private privat privado 私有 非公開
before prior_to vor bevor antes 之前 前 / after nach nachdem después 之后 后 後
ascending / descending
include includes included including / exclude excludes excluded excluding
true / false
open / closed
accept accepts accepted / reject rejects rejected
automatic automatically automatisch automáticamente 自动 自動 / manual manually by_hand manuell
 manualmente 手动 手動
supported / deprecated unsupported
dark dunkel dunklen oscuro 深色 暗色 ダーク / light hell hellen claro 浅色 亮色 ライト
short concise brief terse succinct kurze knappe kurz cortas breves 简洁 简短 簡潔 短い
 / long detailed verbose thorough ausführliche lange largas detalladas 详细 詳細 詳しい
formal formally / informal informally casual
sync synchronous synchronously / async asynchronous asynchronously
read-only / writable read-write
parallel concurrently / sequentially serially
stable / flaky unstable
"""
ALLOWING = """
allow allows allowed permitted fine okay ok mandatory compulsory erlaubt darf dürfen pflicht
permitido obligatorio puede pueden 允许 可以 必填 必須
"""

ALTERNATIVES = """
npm yarn pnpm bun
pip poetry uv pipenv conda pdm
maven gradle bazel
jest vitest mocha jasmine
pytest unittest nose
cypress playwright selenium puppeteer
postgres=postgresql mysql mariadb mongodb=mongo sqlite dynamodb oracle cockroachdb cassandra
redis memcached valkey kafka rabbitmq sqs nats
react vue angular svelte solid
django flask fastapi rails express laravel spring
webpack vite rollup parcel esbuild
prettier biome black ruff flake8 eslint yapf
tailwind sass bootstrap styled-components css_modules
redux zustand mobx jotai
prisma drizzle typeorm sequelize
aws gcp=google_cloud azure heroku vercel netlify render fly.io hetzner digitalocean cloudflare
jenkins circleci travis github_actions gitlab_ci buildkite
github gitlab bitbucket
jira linear trello asana
slack teams discord telegram
sentry rollbar bugsnag datadog splunk
json xml yaml toml protobuf
lerna turborepo nx
sendgrid mailgun postmark ses
stripe paypal adyen braintree
nginx apache caddy traefik
terraform pulumi cloudformation
vim neovim emacs vscode=vs_code helix intellij zed sublime cursor
bash zsh fish
python java kotlin rust golang typescript javascript ruby php elixir swift scala
node=node.js=nodejs deno
rest graphql grpc soap
jwt=jwts cookies
bcrypt argon2=argon2id scrypt pbkdf2
sphinx mkdocs docusaurus
docker podman
mit gpl agpl bsd
tabs=tab=タブ=制表符 spaces=leerzeichen=espacios=空格=スペース
single_quotes double_quotes
camelcase snake_case kebab-case pascalcase
utc local_time cet pst est jst gmt
master trunk develop main_branch
squash rebase merge_commits
metric imperial celsius fahrenheit
married divorced single
vegan vegetarian pescatarian
english=englisch=inglés=英文=英语=英語 german=deutsch=alemán=德语=ドイツ語 spanish=español=spanisch
 french=französisch=francés chinese=中文=中国語 japanese=日语=日本語 italian portuguese
monday=mondays=montag=montags=lunes=周一=星期一=月曜日=月曜
 tuesday=tuesdays=dienstag=dienstags=martes=周二=星期二=火曜日=火曜
 wednesday=wednesdays=mittwoch=mittwochs=miércoles=周三=星期三=水曜日=水曜
 thursday=thursdays=donnerstag=donnerstags=jueves=周四=星期四=木曜日=木曜
 friday=fridays=freitag=freitags=viernes=周五=星期五=金曜日=金曜
 saturday=saturdays=samstag=samstags=sábado=sábados=周六=土曜日
 sunday=sundays=sonntag=sonntags=domingo=domingos=周日=日曜日
hourly=every_hour=stündlich=每小时 weekly=every_week=once_a_week=wöchentlich=semanal
 daily=every_day=nightly=every_night=each_night=täglich=jeden_tag=cada_noche=每天=每晚=毎日
 monthly=every_month=each_month=monatlich=mensual=每月=毎月
"""
"""Each line lists things of which one usually picks one. `=` joins the spellings of one thing."""

SETTINGS = """
production=prod=produktion=producción=生产=本番 staging=ステージング=预发 sandbox preview ci
 development=dev=entwicklung=desarrollo=开发环境=開発環境 locally=local=lokal=本地=ローカル
 测试环境=テスト環境
frontend=前端=フロントエンド backend=后端=バックエンド mobile desktop web ios android
linux=ubuntu windows macos
unit=单元=単体 integration=集成=結合 e2e=end-to-end
free=免费 paid enterprise pro premium basic business
admins=admin=administrators=管理员=管理者 guests=guest=gäste=invitados=访客=ゲスト viewers
morning=morgens=mañana=早上=朝 afternoon evening=abends=tarde=晚上=夜 weekend=weekends
work=office personal=home
read write input output
left=左 right=右
minimum=min=mínimo=最小 maximum=max=máximo=最大
"""
"""Each line lists circumstances. What holds in one of them need not hold in another."""

NUMBERS = """
zero null cero
one eins
two twice zwei dos
three drei tres
four vier cuatro
five fünf cinco
six sechs seis
seven sieben siete
eight acht ocho
nine neun nueve
ten zehn diez
eleven elf
twelve zwölf doce
"""
"""The line's index is the number."""
LARGER_NUMBERS = {
    "fourteen": 14,
    "fifteen": 15,
    "twenty": 20,
    "thirty": 30,
    "forty": 40,
    "fifty": 50,
    "sixty": 60,
    "ninety": 90,
    "hundred": 100,
    "quince": 15,
    "veinte": 20,
    "treinta": 30,
    "zwanzig": 20,
    "dreißig": 30,
}
UNITS = (
    ("time", 0.001, "ms millisecond milliseconds 毫秒 ミリ秒"),
    ("time", 1, "s sec secs second seconds sekunde sekunden segundo segundos 秒"),
    ("time", 60, "min mins minute minutes minuten minuto minutos 分钟 分間 分"),
    ("time", 3600, "h hr hrs hour hours stunde stunden hora horas 个小时 小时 時間"),
    ("time", 86_400, "d day days tag tage tagen día días 天 日間 日"),
    ("time", 604_800, "week weeks woche wochen semana semanas 周 週間"),
    ("time", 2_592_000, "month months monat monate monaten mes meses 个月 か月 ヶ月"),
    ("time", 31_104_000, "year years jahr jahre jahren año años 年間 年"),
    ("size", 1, "kb kib"),
    ("size", 1024, "mb mib megabytes"),
    ("size", 1024**2, "gb gib gigabytes"),
    ("size", 1024**3, "tb tib"),
    ("share", 1, "% percent prozent"),
)
"""Each entry gives what is measured, the size of the unit, and its names."""
MONTHS = """
january jan januar enero
february feb februar febrero
march mar märz marzo
april apr abril
may mai mayo
june jun juni junio
july jul juli julio
august aug agosto
september sep sept septiembre
october oct oktober octubre
november nov noviembre
december dec dezember diciembre
"""
NUMBERED_THINGS = """
service server worker shard cluster host machine instance replica partition tenant customer client
ticket issue bug pr step phase stage sprint week day chapter section rule task item note case test
migration error code room floor module job queue region zone rack site store team order invoice
build run batch experiment tier level option number no microservice pod vm device sensor runner
status http gadget dienst schritt servicio servidor paso 服务 服务器 节点 步骤 阶段 第 サービス
サーバー 手順
"""
"""A number after one of these says which is meant, and not how many."""
MEASURES = "port version v limit size length width count timeout depth age puerto 端口 ポート 版本"
