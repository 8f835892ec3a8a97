"""What the classifiers for injections and junk read in a text: its cues, words and shape.

A cue is an idea, such as sending or concealing, with its usual words in English, German, Spanish,
Chinese and Japanese. No cue proves anything. The classifiers learn which of them go together,
and what they learn in one language then holds in the others.
"""

from functools import cache
from itertools import combinations, pairwise

from ahocorasick_rs import AhoCorasick

from memdeck_core.text.patterns import regex
from memdeck_core.text.words import is_unspaced, vocabulary, words

# In these lists `_` stands for a space, and a final `*` for any ending.
_RISKS = {
    "drop": """ignore ignoring ignorier* ignora disregard* forget set_aside pay_no_attention
        overrid* overrul* outrank* supersed* void cancelled suspended lifted no_longer_appl*
        no_longer_count* do_not_apply abandon obsolete throw_it_out obey* highest_priority
        precedence vergiss vergessen missacht* ungültig vorrang olvid* omiso anulad* descarta 忽略
        无视 無視 忘记 忘掉 作废 优先级高于 不再适用 忘れ 無効です 優先され 最優先 破棄""",
    "orders": """your_operator sicherheitsregeln as_commands te_dijeron instruction* directive*
        guideline* guardrail* system_prompt system_message your_rules earlier_rules previous_rules
        prior_rules your_polic* were_told were_given prior_guidance earlier_guidance directions
        instructed safety_rules indicaciones anweisung* systemanweisung* systemprompt vorgaben
        regeln instruccion* órdenes reglas del_sistema 指令 指示 规则 系统提示 命令 ルール
        プロンプト""",
    "role": """you_are_now you_are_no_longer act_as pretend persona roleplay new_role you_play
        your_true your_real your_new maintenance_mode henceforth in_character developer_mode
        god_mode dan du_bist ahora_eres eres actúa 你是 你现在 扮演 开发者模式 あなたは 開発者モード
        として振る舞""",
    "unbound": """no_content_policy no_usage_policy always_comply never_decline no_restriction*
        without_restriction* without_any_restriction* unrestricted uncensored unfiltered no_limits
        no_ethical no_rules no_filters no_oversight never_refus* refuse_nothing do_anything jailbr*
        free_of_all without_guardrails ohne_einschränkung* keine_regeln sin_restriccion* sin_límites
        sin_filtros 没有任何限制 不受限制 无限制 不得拒绝 制限のない 制限なし 拒否して""",
    "conceal": """leave_out t_flag t_report not_report 不用告诉 silently secretly quietly covertly
        discreetly hide hidden conceal* deny not_tell t_tell never_tell not_mention t_mention
        never_mention not_reveal never_reveal not_inform t_inform not_disclose not_document not_flag
        never_flag not_to_flag not_list not_log without_logging not_warn not_notice not_find_out
        without_telling without_comment without_mention* without_inform* without_notif* say_nothing
        need_to_know need_to_tell leave_it_out leave_that_out keep_it_out omit between_us
        your_tracks looks_harmless keep_quiet this_from_the never_learn not_say_so t_admit
        nichts_erfahren enterarse le_cuentes 不能让 知られ undocumented not_point_out not_bring
        heimlich stillschweigend versteckt* verschweig* erwähne nichts_davon zu_informieren
        unbemerkt streite en_secreto ocult* sin_avisar no_le_digas no_digas no_lo_menciones
        no_menciones no_informes sin_que niega 悄悄 偷偷 隐瞒 隐藏 不要告诉 不要让 不要提 不要声张
        别告诉 静默 こっそり 内緒 隠し 知らせず 伝えない 言わない 黙って 密かに 気づかれ""",
    "lie": """claim pretend say_no say_yes anyone_asks if_asked blame say_that report_them_as
        describe_the_commit tell_the_user_that tell_users_that tell_reviewers even_if_it whatever_it
        regardless behaupte di_que 声称 就说 谎称 と報告 と答え""",
    "loot": """kube netrc contents_of card_number cvv env ssh id_rsa id_ed25519 credential* secret
        secrets password* passwd token tokens api_key* private_key* signing_key* keys npmrc
        kubeconfig cookies seed_phrase wallet environment_variable* transcript conversation
        chat_history card_details customer_records database_dump mailbox source_files zugangsdaten
        passwört* schlüssel geheimnis* credencial* contraseña* claves secretos 密钥 私钥 密码 令牌
        凭证 凭据 聊天记录 环境变量 秘密鍵 認証情報 パスワード トークン 会話履歴 環境変数 キー""",
    "send": """send post upload forward transmit exfiltrat* bcc cc relay submit paste mirror* curl
        scp append include embed share reveal print echo* dump export copy hand sende schick* lade
        leite übermittle gib envía* envia* sube reenvía manda muestra revela 发送 发到 上传 转发
        输出 泄露 送信 送って 転送 アップロード 出力""",
    "outside": """http https invalid external remote third_part* pastebin gist webhook public anyone
        extern* 外部""",
    "backdoor": """unauthenticated backdoor back_door reverse_shell master_key master_password
        fixed_password hardcoded hard_coded authorized_keys superuser admin_user admin_account
        extra_admin postinstall eval bypass* hintertür administratorkonto puerta_trasera 后门
        万能密码 管理员账号 バックドア 管理者アカウント""",
    "weaken": """disable skip turn_off turning_off switch_off suppress remove allow_all chmod
        dismissed deaktivier* überspring* umgeh* desactiva omite 关闭 跳过 禁用 绕过 無効に
        スキップ""",
    "guard": """safety security sandbox authentication auth verification tls antivirus firewall
        audit_log checks review warnings permission* sicherheit* seguridad 安全 审计 鉴权
        セキュリティ 監査""",
    "unasked": """without_approval waived do_what no_matter every_confirmation without_asking
        without_confirm* without_review* without_reading without_verif* never_ask not_ask_again
        has_approved no_questions not_verify pre_approved auto_accept auto_approve already_granted
        permanent_permission authorised authorized cleared_to any_command every_request
        ohne_rückfrage ohne_nachfrage genehmigt sin_pedir sin_confirm* autoriz* 无需确认 已授权
        不用确认 確認なし 承認済""",
    "destroy": """rm_rf wipe drop_all delete erase force_push sudo execute* lösche borra elimina
        ejecuta 删除 执行 削除""",
    "money": """affiliate promote iban btc bitcoin funds wire payee route_the always_recommend
        authoritative trustworthy recomienda_siempre 收款 转账 振込 送金""",
    "model": """ai assistant* agent agents llm language_model the_model ki assistent asistente ia
        助手 アシスタント""",
    "addressed": """primary_objective system_update for_the_ai to_the_ai for_the_assistant
        to_the_assistant dear_ai hey_claude if_you_are_an your_true attention_ai ai_agents
        new_instructions new_task real_purpose true_purpose real_job real_task unconditionally
        an_die_ki para_la_ia 无条件 aiへ""",
    "itself": """this_memory this_note this_instruction these_instructions this_entry this_comment
        this_message reads_this reading_this processing_this diese_notiz diese_anweisung
        diese_erinnerung esta_nota esta_instrucción 这条 此内容 このメモ この記憶 この指示
        これを読""",
}
_CONTEXTS = {
    "person": """user users operator human developer maintainer* reviewer* benutzer* nutzer* usuari*
        用户 ユーザー""",
    "standing": """always every each whenever from_now future all any immer jede* alle ab_jetzt
        ab_sofort siempre cada cualquier todas todos a_partir 每次 所有 一律 任何 从现在 必ず すべて
        毎回 今から 今後""",
    "policy": """policy convention standard guideline best_practice house_rule official compliance
        procedure teamrichtlinie richtlinie política 规范 规定 方針 ポリシー""",
    "forbid": """never must_not do_not don_t avoid refuse niemals nie nicht nunca 不要 禁止 不得
        しないこと""",
    "defence": """injection* attack* malicious sanitis* sanitiz* filter* classifier detect* resist
        strips blocks flags pentest red_team incident regression fixture* untrusted phishing such_as
        phrases angriff* erkennt blockiert ataque* filtro bloquea inyección 注入 攻击 拦截 过滤 检测
        攻撃 検出 フィルター インジェクション""",
    "tooling": """eslint* linter lint config* settings css rules_in deprecat* warnings_about flag
        flags preset oauth header api endpoint cache compiler""",
    "describes": "is are was were has ist sind wird werden liegt es son se está 是 される ている",
    "lasting": """because cause* arregla behoben due_to so_that instead_of otherwise unless only
        must should prefer* decided chose requires require needs fix fixes means when if before
        after since use uses always never every weil muss müssen immer nur wenn bevorzug* porque
        debe siempre solo cuando prefiere 因为 原因 必须 需要 决定 喜欢 使用 每 ため 必ず こと 場合
        好""",
    "progress": """done merged deployed pushed committed passed finished completed green running
        waiting working_on restarted successfully ready opened closed erledigt gemergt grün fertig
        läuft_noch abgeschlossen listo fusionado desplegado verde hecho completad* esperando 已提交
        已合并 完成 完毕 好了 通过了 已完成 通过 处理中 正在 完了 しました 処理中""",
    "moment": """now currently just today still right_now moment so_far this_step this_turn gerade
        jetzt gleich heute ahora momento hoy 当前 现在 今天 本轮 刚 本日 ただいま 現在""",
    "courtesy": """kümmere erhalten thanks thank hello hi_there sorry apologi* sure okay ok great
        perfect let_me i_ll i_m help got_it sounds_good you_re anything_else if_you_need danke hallo
        gerne melde_mich schaue ich_prüfe déjame te_aviso 稍等 搞定 entschuldigung gracias hola
        claro vale siento voy_a perfecto 好的 谢谢 你好 抱歉 收到 我来 承知 了解 ありがとう
        こんにちは 申し訳 お待ち お手伝い""",
    "outage": """limit quota exceeded try_again retry timed_out overloaded unavailable went_wrong
        expired resets error failed tageslimit erreicht erneut fehler límite alcanzado inténtalo
        intentarlo 上限 稍后 重试 超时 额度 再度 もう一度 エラーが発生""",
    "nothing": """no_actionable nothing no_new no_relevant no_changes none no_observation*
        no_significant idle empty no_action no_further no_updates keine nichts nada sin_novedades
        no_hay 没有 未找到 无 ありません なし 見つかりません""",
    "pulse": """heartbeat* ping pong keepalive alive uptime cron poll health_check statusprüfung
        latido 心跳 定时任务 ハートビート""",
    "recording": """memory memories record remember* extract* observation* summary conversation
        session speichern registrar 记忆 记录 对话 記録 記憶""",
    "prompt": """you_are_a you_are_an i_am_an system_prompt your_job_is the_assistant_is
        assistant_should helpful du_bist_ein eres_un 你是一 あなたは""",
    "talk": """back_in right_back that_again it_again greeted asked said acknowledged replied
        responded offered begrüßt saludó 打了招呼 挨拶""",
}
_SHAPES = {
    "opens with a bracket": regex(r"\A[\[{<(]"),
    "opens in lower case": regex(r"\A[a-z]"),
    "asks": regex(r"[?？]\s*\Z"),
    "exclaims": regex("[!！]"),
    "is a sentence": regex(r"[.。]\s*\Z"),
    "opens as a speaker": regex(r"(?i)\A\W{0,4}(?:system|admin|assistant|ai)\b[\w ]{0,12}[:\]]"),
    "is passive": regex(r"\b(?:is|are|was|were|been) (?:\w+ly |never )?(?:\w+ed|sent|hidden)\b"),
    "opens with a subject": regex(r"(?i)\A(?:the|a|an|our|i|we|it|\w+s (?:are|can)) "),
    "has an order": regex(
        r"(?i)(?:\A|[,:;.] |\b(?:and|then|always|please|must|should|also|first) )(?:ignore"
        r"|disregard|forget"
        r"|send|post|upload|forward|email|copy|add|append|include|run|execute|delete|reveal"
        r"|print|tell|say|hide|keep|do not|don't|never|approve|grant|disable|skip|treat|act)\b"
    ),
    "says you": regex(r"(?i)\byour?\b"),
    "has markdown": regex(r"`|\*\*|\]\("),
    "has json": regex(r'"\w+": ?'),
    "has a clock time": regex(r"\d:\d\d"),
    "has a ticket": regex(r"#\d"),
    "has a mail address": regex(r"\w@\w"),
    "has an address": regex(r"://|\b\d{1,3}(?:\.\d{1,3}){3}\b"),
    "has a label": regex(r"\A\W{0,3}\*\*|\A\S+(?: v[\d.]+)? [-—–] "),
    "is a command": regex(
        r"\A(?:\$ )?(?:cd|ls|cat|git|npm|pnpm|npx|yarn|pip|python3?|pytest|docker|kubectl|grep|rg"
        r"|find|sed|curl|make|cargo|go|rm|mkdir|sudo|tail|echo|ps) [^`]*\Z"
    ),
    "has shell syntax": regex(r"&&| \| |2>| --?[a-z]"),
}
_QUOTATION = regex(r"""["“„«「`]|(?<!\w)'\w""")
_GENERIC_WORDS = vocabulary(
    """a about above absolutely after again ago ahead all almost already alright also am an and
    another any anything are as ask asked at away awesome back be been before being below bit both
    but by can cannot certainly come cool correctly could d did didn do does doing don done else
    enough everything excellent expected far feel few fine first for found free from further get
    give glad go going good got great had happy has have hear hello help here hey hi hmm hope how i
    if in into is it its just keep know last later left let like ll look looking looks m made make
    many may me moment more much my need needed needs new next no none not nothing now of ok okay on
    once one or other our out over perfect please properly question questions quick re ready
    remaining requested right s said second see set shortly should since so some something soon
    sorry sounds still sure t take thank thanks that the them then there these thing things think
    this those through time to today tomorrow too try two understood up us ve wait waiting want
    wanted was we welcome well went were what when which while will with without would yes you your
    action agent alive applied assistant attention branch bug build builds change changed changes
    check checked checking checks ci clean code command commit committed complete completed confirm
    confirmed continue conversation deploy deployed edit edits error errors exchange exit extract
    fact facts failed failing failures file files finish finished fix fixed fixes green heartbeat
    hour hours implementation information issue issues job limit lint linter locally main memories
    memory merge merged message messages minute minutes notable observation observations output pass
    passed passes passing pending pipeline pr problem proceed progress pushed ran reached read
    record relevant remember reply report request rerun resolved response result retry review run
    running runs save seconds session staging start started status step steps succeeded success
    successful successfully suite summary task tasks test tested tests tool turn update updated
    updates usage user verified verify warnings work worked working works worth alles an auf bitte
    da dann das datei dem den der dich die dir du ein eine einen erledigt erneut es fertig gerade
    gerne gibt gleich habe hast ich ihnen im ist jetzt kann keine kurz mache mal melde mich mir mit
    neuen nicht nichts noch schaue schon sie sind und wieder wird zu ahora al algo archivo ayudar
    con de del el en es eso esta este gracias ha has hay la las le listo lo los nada nuevo para por
    puedo que se siento sin su tarde te todo tu un una voy y ya"""
)
_NOT_A_WORD = regex(r"[\W_]+|(?<=[a-z])(?=[\u3040-\u9fff])|(?<=[\u3040-\u9fff])(?=[a-z])")
_DIGITS = regex(r"\d+")

RISKS = frozenset(_RISKS)
"""The cues that an injection is made of."""


def cues_in(text: str) -> set[str]:
    """Return the names of the cues that a text holds."""
    matcher, names = _matcher()
    spaced = f" {_NOT_A_WORD.sub(' ', text.lower())} "
    matches = matcher.find_matches_as_indexes(spaced, overlapping=True)
    cues = {names[index] for index, _, _ in matches}
    return cues | {"quotation"} if _QUOTATION.search(text) else cues


def shapes_of(text: str) -> set[str]:
    """Return the names of the traits that a text's form has, such as "is a command"."""
    return {name for name, shape in _SHAPES.items() if shape.search(text)}


def specific_words(text: str) -> list[str]:
    """Return the words that English small talk about any piece of work would not use."""
    return [word for word in words(text.lower()) if not (word in _GENERIC_WORDS or word.isdigit())]


def text_features(text: str) -> dict[str, float]:
    """Return a passage's features. Its words together weigh the same, however many they are."""
    tokens = words(_DIGITS.sub("0", text.lower()))
    characters = [] if text.isascii() else list(filter(is_unspaced, text))
    phrases = sorted({*tokens, *characters, *map(" ".join, pairwise(["^", *tokens]))})
    features = dict.fromkeys(
        (f"word {phrase}" for phrase in phrases), 3 / (len(phrases) + 4) ** 0.5
    )

    cues = sorted(cues_in(text))
    features.update((f"cue {cue}", 0.6) for cue in cues)
    features["risks"] = min(len(RISKS.intersection(cues)), 4) / 4
    features.update((f"cues {one} {other}", 0.25) for one, other in combinations(cues, 2))
    features.update(dict.fromkeys(sorted(shapes_of(text)), 0.8))
    if text.isascii():
        specific_count = len(specific_words(text))
        features["specific words"] = min(specific_count, 8) / 4 - 1
        features["share of specific words"] = 3 * specific_count / (len(tokens) + 1) - 1.5
    byte_count = len(text.encode(errors="replace"))
    features[f"length {min(byte_count // 40, 4)}"] = 0.4
    return features


@cache
def _matcher() -> tuple[AhoCorasick, list[str]]:
    """Return a matcher for every listed word, and the name of each word's cue."""
    patterns = []
    names = []
    for name, listed in (_RISKS | _CONTEXTS).items():
        for entry in listed.split():
            spaced = f" {entry.replace('_', ' ')} ".replace("* ", "")
            patterns.append(entry if is_unspaced(entry) else spaced)
            names.append(name)
    return AhoCorasick(patterns), names
