"""Estimating how many of a prompt's tokens a text takes."""

import math
import re

_SIGNS_OF_CODE = (
    "function,async,await,const,let,var,return,class,interface,type,import,export,from,default,"
    "extends,implements,new,this,super,def ,async def,func ,fn ,pub fn,impl ,struct ,enum ,"
    "=>,->,::,if (,for (,while (,try {,catch (,throw "
)


_HAN = re.compile("[\u4e00-\u9fff]")


def estimate_tokens(text: str) -> int:
    """Return what a text is charged against an injection's budget."""
    han, units = len(_HAN.findall(text)), len(text.encode("utf-16-le", "replace")) // 2
    tokens = math.ceil(han / 2 + (units - han) / 4)
    return math.ceil(tokens * 1.2) if _is_pure_code(text) else tokens


def _is_pure_code(text: str) -> bool:
    lines, lower = text.split("\n"), text.lower()
    return (
        text.count("```") >= 2
        and max(sum(map(text.count, "{([")), sum(map(text.count, "})]"))) > 3
        and sum(sign in lower for sign in _SIGNS_OF_CODE.split(",")) > 5
        and sum(len(line) > 1 and line[:2].isspace() for line in lines) / len(lines) > 0.3
    )
