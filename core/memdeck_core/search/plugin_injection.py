"""Which of its search results the plugin puts into a prompt."""

import dataclasses
import math
import re
from itertools import accumulate, pairwise

from memdeck_core.config.plugin import Injection, Profile
from memdeck_core.search.plugin_ranking import PluginHit, PluginRanking

GENERAL = "general"

# Each is looked for as a substring. "publish" counts twice in the plugin too.
_KEYWORDS = {
    "coding": "code,function,class,implement,debug,fix,refactor,api,bug,error,test,"
    "寫程式,程式,代碼,函數",
    "documentation": "doc,document,readme,comment,guide,tutorial,說明,文檔,文",
    "review": "review,review code,pull request,pr,merge,審查,檢視",
    "release": "release,publish,publish,deploy,version,build,npm,發布,版本",
}
_CATEGORIES = ("decision", "fact", "entity", "preference", "other")
_CATEGORY_WEIGHTS = {
    "coding": (1.5, 1.0, 1.2, 0.8, 0.5),
    "documentation": (1.4, 1.3, 1.2, 0.8, 0.5),
    "review": (1.2, 0.9, 1.0, 1.4, 0.5),
    "release": (1.5, 1.2, 1.3, 0.8, 0.5),
    GENERAL: (1.3, 1.0, 1.0, 0.9, 0.5),
}
_SIGNS_OF_CODE = (
    "function,async,await,const,let,var,return,class,interface,type,import,export,from,default,"
    "extends,implements,new,this,super,def ,async def,func ,fn ,pub fn,impl ,struct ,enum ,"
    "=>,->,::,if (,for (,while (,try {,catch (,throw "
)
_HAN = re.compile("[\u4e00-\u9fff]")


def task_type(message: str) -> str:
    """The kind of task that the plugin takes the user's message for."""
    text = message.lower()
    found = {task: sum(w in text for w in words.split(",")) for task, words in _KEYWORDS.items()}
    best = max(found, key=found.__getitem__)
    return best if found[best] else GENERAL


def injected(ranking: PluginRanking) -> list[PluginHit]:
    """The rows that an automatic recall injects, in prompt order, scored with their category."""
    task, injection = task_type(ranking.query.text), ranking.settings.injection
    profile = injection.profiles[task]
    weights = dict(zip(_CATEGORIES, _CATEGORY_WEIGHTS[task], strict=True))
    found = ranking.top(2 * profile.max_memories, injection.floor)
    hits = [_weighted(hit, weights.get(hit.category, 1.0)) for hit in found]
    hits.sort(key=lambda hit: -hit.score)
    return hits[: _how_many([h for h in hits if h.score >= injection.floor], injection, profile)]


def estimate_tokens(text: str) -> int:
    """What the plugin charges a text against its budget."""
    han, units = len(_HAN.findall(text)), len(text.encode("utf-16-le", "replace")) // 2
    tokens = math.ceil(han / 2 + (units - han) / 4)
    return math.ceil(tokens * 1.2) if _is_pure_code(text) else tokens


def _weighted(hit: PluginHit, weight: float) -> PluginHit:
    factors = {**hit.factors, "category": weight}
    return dataclasses.replace(hit, score=hit.score * weight, factors=factors)


def _how_many(hits: list[PluginHit], injection: Injection, profile: Profile) -> int:
    hits = hits[: profile.max_memories]
    if injection.mode == "fixed":
        return len(hits)
    if injection.mode == "budget":
        spent = accumulate(estimate_tokens(hit.text) for hit in hits)
        stops = [total > profile.budget_tokens for total in spent]
    else:
        drops = (better.score - worse.score for better, worse in pairwise(hits))
        stops = [False, *(drop > injection.score_drop_tolerance for drop in drops)]
    least = injection.min_memories
    return max(least, next((i for i, stop in enumerate(stops) if stop and i >= least), len(hits)))


def _is_pure_code(text: str) -> bool:
    lines, lower = text.split("\n"), text.lower()
    return (
        text.count("```") >= 2
        and max(sum(map(text.count, "{([")), sum(map(text.count, "})]"))) > 3
        and sum(sign in lower for sign in _SIGNS_OF_CODE.split(",")) > 5
        and sum(len(line) > 1 and line[:2].isspace() for line in lines) / len(lines) > 0.3
    )
