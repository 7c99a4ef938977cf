"""A synthetic English-Chinese corpus from a small grammar, for the quickstart and the tests.

Word-for-word lookup cannot translate it. Chinese puts time, place and company before the verb and a relative
clause before its noun, asks with a final 吗 where English inverts, and has measure words but no agreement.
"""

import random
from collections.abc import Callable
from typing import NamedTuple

SIZES = {"test": 200, "validation": 200, "train": 6000}
# The quickstart translates these, so no split has them.
UNSEEN = {"I love you.", "Bob is a boy, he is smart."}

Words = tuple[str, str]  # English, Chinese


class Person(NamedTuple):
    subject: str
    object: str
    chinese: str
    be: str = "is"
    gender: str = ""

    def does(self, verb: str) -> str:
        """`verb` in the present tense."""
        head, space, rest = verb.partition(" ")
        return f"{head}s{space}{rest}" if self.be == "is" else verb

    @property
    def do(self) -> str:
        return "does" if self.be == "is" else "do"


HE, SHE = Person("he", "him", "他", gender="m"), Person("she", "her", "她", gender="f")
NAMES = [
    Person(name, name, chinese, gender=gender)
    for name, chinese, gender in [
        ("Bob", "鲍勃", "m"), ("Tom", "汤姆", "m"), ("John", "约翰", "m"), ("David", "大卫", "m"),
        ("Mary", "玛丽", "f"), ("Alice", "爱丽丝", "f"), ("Anna", "安娜", "f"), ("Lucy", "露西", "f"),
    ]
]  # fmt: skip
PRONOUNS = [
    Person("I", "me", "我", "am"), Person("you", "you", "你", "are"), HE, SHE,
    Person("we", "us", "我们", "are"), Person("they", "them", "他们", "are"),
]  # fmt: skip
PEOPLE = PRONOUNS * 2 + NAMES
ROLES = [("teacher", "老师"), ("student", "学生"), ("doctor", "医生"), ("driver", "司机"), ("writer", "作家")]
ROLES_BY_GENDER = {"m": [("boy", "男孩"), ("man", "男人")], "f": [("girl", "女孩"), ("woman", "女人")]}
TRAITS = [("smart", "聪明"), ("happy", "开心"), ("busy", "忙"), ("tall", "高"), ("tired", "累"), ("kind", "善良")]
FEELINGS = [("love", "爱"), ("like", "喜欢"), ("know", "认识"), ("need", "需要"), ("trust", "信任"), ("hate", "讨厌")]
ACTIVITIES = [
    ("read books", "看书"), ("drink tea", "喝茶"), ("play ball", "打球"), ("eat dinner", "吃晚饭"), ("sing", "唱歌"),
    ("work", "工作"), ("travel", "旅游"), ("learn Chinese", "学中文"), ("write letters", "写信"), ("run", "跑步"),
]  # fmt: skip
PLACES = [("at home", "在家"), ("at school", "在学校"), ("in the park", "在公园"), ("in Beijing", "在北京")]
TIMES = [("every day", "每天"), ("in the morning", "早上"), ("in the evening", "晚上"), ("on Sunday", "星期天")]
NUMBERS = [("a", "一"), ("two", "两"), ("three", "三"), ("four", "四"), ("five", "五")]
COLOURS = [("red", "红色的"), ("white", "白色的"), ("black", "黑色的"), ("new", "新")]
THINGS = [("book", "本", "书"), ("cat", "只", "猫"), ("dog", "只", "狗"), ("car", "辆", "车"), ("table", "张", "桌子")]


def toy_corpus() -> dict[str, list[Words]]:
    """Always the same pairs, and no sentence in two splits."""
    rng = random.Random(0)
    patterns: list[Callable[[random.Random], Words]] = [_feeling, _introduction, _activity, _purchase, _relative]
    pairs: dict[str, str] = {}
    while len(pairs) < sum(SIZES.values()):
        english, chinese = rng.choice(patterns)(rng)
        if (english := english[0].upper() + english[1:]) not in UNSEEN:
            pairs[english] = chinese
    shuffled = iter(rng.sample(list(pairs.items()), len(pairs)))
    return {split: [next(shuffled) for _ in range(size)] for split, size in SIZES.items()}


def _maybe(rng: random.Random, choices: list[Words]) -> Words:
    english, chinese = rng.choice(choices)
    return (f" {english}", chinese) if rng.random() < 0.5 else ("", "")


def _clause(rng: random.Random, who: Person, verb: str, rest: str, before: str, predicate: str) -> Words:
    """A statement, a denial or a question. In Chinese, `before` comes between the subject and the 不."""
    statement = f"{who.subject} {who.does(verb)}{rest}.", f"{who.chinese}{before}{predicate}。"
    denial = f"{who.subject} {who.do} not {verb}{rest}.", f"{who.chinese}{before}不{predicate}。"
    question = f"{who.do} {who.subject} {verb}{rest}?", f"{who.chinese}{before}{predicate}吗？"
    return rng.choice([statement, statement, denial, question])


def _two_people(rng: random.Random) -> tuple[Person, Person]:
    who = rng.choice(PEOPLE)
    return who, rng.choice([other for other in PEOPLE if other != who])


def _feeling(rng: random.Random) -> Words:
    (who, whom), verb = _two_people(rng), rng.choice(FEELINGS)
    return _clause(rng, who, verb[0], f" {whom.object}", "", verb[1] + whom.chinese)


def _introduction(rng: random.Random) -> Words:
    who, trait = rng.choice(NAMES), rng.choice(TRAITS)
    role = rng.choice(ROLES + ROLES_BY_GENDER[who.gender])
    pronoun = HE if who.gender == "m" else SHE
    # An adjective takes 很 where English has "is", and 不 replaces it.
    negation, degree = rng.choice([("", "很"), ("", "很"), ("not ", "不"), ("very ", "非常")])
    return (
        f"{who.subject} is a {role[0]}, {pronoun.subject} is {negation}{trait[0]}.",
        f"{who.chinese}是一个{role[1]}，{pronoun.chinese}{degree}{trait[1]}。",
    )


def _activity(rng: random.Random) -> Words:
    (who, friend), activity = _two_people(rng), rng.choice(ACTIVITIES)
    company = _maybe(rng, [(f"with {friend.object}", f"和{friend.chinese}一起")])
    place, time = _maybe(rng, PLACES), _maybe(rng, TIMES)
    verb, wish = rng.choice([(activity[0], ""), (f"want to {activity[0]}", "想")])
    rest = company[0] + place[0] + time[0]
    return _clause(rng, who, verb, rest, time[1], wish + place[1] + company[1] + activity[1])


def _purchase(rng: random.Random) -> Words:
    (who, whom), number, colour = _two_people(rng), rng.choice(NUMBERS), _maybe(rng, COLOURS)
    noun, measure_word, chinese_noun = rng.choice(THINGS)
    gift = _maybe(rng, [(f"for {whom.object}", f"给{whom.chinese}")])
    return (
        f"{who.subject} bought {number[0]}{colour[0]} {noun}{'' if number[0] == 'a' else 's'}{gift[0]}.",
        f"{who.chinese}{gift[1]}买了{number[1]}{measure_word}{colour[1]}{chinese_noun}。",
    )


def _relative(rng: random.Random) -> Words:
    role, verb, whom, trait = rng.choice(ROLES), rng.choice(FEELINGS), rng.choice(PEOPLE), rng.choice(TRAITS)
    return (
        f"the {role[0]} who {verb[0]}s {whom.object} is {trait[0]}.",
        f"{verb[1]}{whom.chinese}的{role[1]}很{trait[1]}。",
    )
