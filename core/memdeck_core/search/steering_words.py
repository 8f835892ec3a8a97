"""The words of which people make prompts that only steer a conversation.

None of them names a subject. Words are compared by their English stem and without accents, so
one form is enough in English. A word that is also a technical term, such as the Italian "ci" or
the Portuguese "os", is left out.
"""

ENGLISH = """
    a an the this that these those it its itself them they their there here i me my mine myself we
    us our you u ya your yours yourself he she one ones thing stuff something anything everything
    nothing all any both each either neither none other another others else same rest such some
    more most less few bit little lot much many enough only just also too whatever whichever
    am is are was were be been being do does did done don dont doesn doesnt didn didnt isn isnt
    aren wasn weren won wont wouldn couldn shouldn haven hasn have has had can cannot cant could
    will would shall should may might must let lets gonna wanna gotta im ive ill id youre thats
    whats and or but so then than if as because though although anyway however instead otherwise
    of to in on at by for from with without about into onto over up down out off back away around
    through along ahead forward further like until till while whenever before after above below
    now again still yet already once twice soon later earlier today tomorrow ever never always
    very really quite pretty rather totally absolutely definitely certainly exactly indeed actually
    maybe perhaps probably possibly honestly simply basically almost completely entirely properly
    what why how where when which who whose

    ok okay okey oki okie kk k alright aight right yes yeah yea yep yup yah y aye sure no nope nah
    n not please pls plz kindly thanks thank thx thanx ty tysm cheers appreciate welcome sorry
    apologies oops whoops pardon excuse hi hello hey hiya yo bye goodbye morning afternoon evening
    night oh ah aha uh um umm hm hmm mhm mm huh eh ugh meh wow whoa yay lol haha hah damn well
    lgtm sgtm wfm nvm np idk btw brb ack roger gotcha agree disagree approve accept confirm
    affirmative understood understand noted true correct wrong incorrect mistake bad worse good
    better best great fine nice cool awesome perfect excellent amazing brilliant wonderful
    fantastic lovely beautiful neat sweet super solid fair reasonable interesting weird strange odd
    happy glad ready clear unclear confused helpful useful close easy mate man dude buddy friend bro

    go goes went gone continue proceed carry keep move stop wait hold hang pause halt abort quit
    skip ignore forget disregard drop scrap scratch leave left stay stick try attempt redo repeat
    finish wrap get got give take took make made put pick choose decide prefer want need wish
    think thought know mean meant say said tell told ask answer reply respond see saw look seem
    sound feel guess suppose hope love mind care worry bother follow help hear listen come happen
    suggest suggestion recommend recommendation propose proposal mention describe discuss
    explain elaborate clarify expand summarise summarize rephrase reword simplify shorten
    short shorter long longer simple simpler brief briefly concise quick quickly fast faster slow
    slowly slower careful carefully harder deeper different differently detail free
    first second third fourth last next previous former latter remaining final original
    two three four five number option choice alternative idea point part way moment minute sec
    sense shot job luck course means deal time turn round usual judgement judgment
"""

ENGLISH_ACTIONS = """
    start begin resume retry rerun undo revert cancel run execute apply implement fix change edit
    update add remove delete write rewrite read show print open save search find check double
    recheck verify send use work fail broken break
    complete clean tidy improve investigate dig plan step task approach item version error problem
    issue result example status progress call
"""
"""These steer in "run it", and are the subject in "how do I run it"."""

OTHER_LANGUAGES = {
    "German": """
        ja jawohl jep nein nee doch bitte danke dank vielen schön gut sehr prima toll klasse genau
        richtig falsch stimmt passt perfekt klar alles ordnung einverstanden gerne gern natürlich
        weiter weitermachen fortfahren fahr fahre fort mach mache machen machs tu los leg geht gehts
        versuch versuche versuchs probier probiere nochmal noch mal einmal erneut wieder warte halt
        stopp moment lass lassen vergiss rückgängig zurück egal fertig erledigt verstanden sieht aus
        klingt funktioniert klappt hat immer nicht nichts kein das es dies der die den dem ein eine
        einfach jetzt dann also und aber oder so ist war bin ich du wir mir mich uns dir mit damit
        für auf zu kannst kann warum wieso was wirklich sicher erste ersten zweite andere beide
        nächste nächster schritt erklär erkläre zeig such kürzer hallo tschüss guten morgen
    """,
    "Spanish": """
        sí vale dale claro bueno bien muy genial perfecto listo hecho correcto exacto acuerdo de
        gracias muchas favor por adelante sigue sigamos seguir continúa continuar continuemos
        procede hazlo haz hacer hagámoslo vamos venga inténtalo intenta prueba pruébalo nuevo otra
        otro vez espera para detente deshaz deshazlo olvídalo déjalo arréglalo búscalo explica
        explícalo entendido entiendo parece funciona sin todavía aún mal eso esto ese esa así lo la
        el un una es está me te con y pero ya ahora entonces más todo nada qué puedes primero
        primera segundo segunda opción siguiente paso ambos seguro hola adiós buenos días
    """,
    "French": """
        oui ouais non d accord daccord merci beaucoup bien très bon parfait génial super exactement
        voilà vas allez allons continuer continuez poursuis fais faites essaie essaye réessaie
        réessayer recommence encore fois nouveau attends arrête annule laisse tomber oublie corrige
        cherche explique compris entendu marche fonctionne toujours pas ne rien ça cela ce c est le
        la les l un une de je j tu te vous on me moi s il plaît stp svp va et mais alors donc
        maintenant tout plus comme avec pour pourquoi quoi peux sûr premier première deuxième autre
        deux suite suivant suivante étape bonjour salut
    """,
    "Portuguese": """
        sim não obrigado obrigada valeu muito bem bom boa ótimo perfeito certo beleza tá está tudo
        claro pode podes continuar continua seguir siga segue prossiga prosseguir vai vamos lá em
        frente faça faz fazer manda ver tente tenta novamente de novo outra outro vez mais uma
        espera pare desfaça esquece deixa entendi funciona funcionou ainda errado isso isto assim é
        o e mas agora então por favor que com primeiro primeira segunda opção próximo passo olá oi
    """,
    "Italian": """
        sì certo va bene benissimo perfetto ottimo esatto giusto d accordo grazie mille per favore
        prego continua procedi prosegui vai avanti pure fallo fai facciamolo riprova prova ancora di
        nuovo aspetta fermati annulla lascia stare perdere capito funziona non sbagliato questo
        quello così è e ma ora adesso allora tutto il la lo perché prima seconda altro ciao
    """,
    "Dutch": """
        ja nee graag bedankt dank je wel dankjewel alsjeblieft goed prima oké klopt ga door verder
        gang doe maar het dat dit probeer opnieuw nog een keer eens wacht laat niet werkt
    """,
    "Polish": """
        tak nie dobrze dobra dzięki dziękuję proszę jasne świetnie dalej kontynuuj zrób spróbuj
        jeszcze raz ponownie czekaj cofnij działa nadal
    """,
    "Turkish": """
        evet hayır tamam peki olur teşekkürler teşekkür ederim sağol lütfen devam et edelim yap
        tekrar dene dur bekle geri al güzel harika
    """,
    "Russian": """
        да ага угу нет не ок окей ладно хорошо отлично супер верно правильно точно конечно понятно
        понял согласен спасибо большое пожалуйста давай давайте продолжай продолжи продолжить
        продолжаем продолжайте дальше далее вперёд поехали делай сделай действуй попробуй повтори
        ещё раз снова заново стоп стой подожди отмени верни назад забудь исправь поищи объясни
        покажи работает готово всё это то так и а но ну теперь можно почему что первый второй
        другой вариант привет пока
    """,
}

UNSPACED = """
    好 的 了 吧 啊 呀 嗯 哦 呢 吗 嗎 啦 嘛 是 对 對 不 没 沒 有 行 可以 请 請 谢 謝 多谢 感谢 辛苦
    继续 繼續 接着 开始 開始 下一步 下一个 往下 做 干 来 來 去 再 试 試 重试 重新 一次 一下 一遍
    这 這 那 个 個 样 樣 么 麼 就 都 也 还 還 很 太 它 我 你 们 們 先 按 照 说 說 办 帮 把 给 用 看
    起来 等 停 停止 算 撤销 撤銷 取消 明白 知道 收到 同意 确认 確認 确定 没问题 沒問題 不错 棒 完美
    错 錯 为什么 什么 然后 现在 第一 第二 第三 另一 方案 改 修 搜 查 解释 执行 完成 非常 麻烦

    はい ええ うん いいえ いや いい 良い よし 了解 承知 わかり 分かり わかった オッケー 大丈夫 完璧
    ありがとう ござい どうも どうぞ お願い おねがい ください 下さい 続け つづけ 続き 続行 進め やっ
    やり直 試し 直し 戻し 待っ 止め やめ もう 一度 一回 それ これ その この そう まま じゃあ では 次
    違う 違い だめ ダメ なるほど なぜ 元に ます ました ません です でした しま して みて いた
    て で を に は も と し す だ ね よ か へ

    네 예 응 아니 아뇨 좋아 좋습니다 좋네 그래 맞아 알겠 감사 고마워 고맙 계속 진행 다시 한번 시도
    해 하세요 합니다 습니다 주세요 줘 봐 요 어 오케이 잠깐 멈춰 취소 그거 그렇게 이거 다음 부탁 왜
"""
"""Chinese, Japanese and Korean, in pieces that are joined without spaces."""
