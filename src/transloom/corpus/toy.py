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


class Phrase(NamedTuple):
    """A word, a phrase or a whole sentence, in both languages."""

    english: str
    chinese: str


class Thing(NamedTuple):
    """A noun that can be counted. In Chinese, its measure word stands between the number and the noun."""

    english: str
    chinese: str
    measure_word: str


class Person(NamedTuple):
    """A name or a pronoun. English has one form for the subject and one for the object, and Chinese has only one."""

    subject: str
    object: str
    chinese: str
    gender: str = ""  # "m" or "f" for the third person singular, and "" for the other persons

    def conjugate(self, verb: str) -> str:
        """Returns an English verb in the present tense, such as "reads books" for "read books"."""
        if not self.gender:
            return verb
        if verb == "do":
            return "does"
        first_word, space, rest = verb.partition(" ")
        return f"{first_word}s{space}{rest}"


def _phrases(chinese_by_english: dict[str, str]) -> list[Phrase]:
    return [Phrase(english, chinese) for english, chinese in chinese_by_english.items()]


def _names(chinese_by_english: dict[str, str], gender: str) -> list[Person]:
    return [Person(name, name, chinese, gender) for name, chinese in chinese_by_english.items()]


HE = Person("he", "him", "他", gender="m")
SHE = Person("she", "her", "她", gender="f")
PRONOUNS = [
    Person("I", "me", "我"), Person("you", "you", "你"), HE, SHE, Person("we", "us", "我们"),
    Person("they", "them", "他们"),
]  # fmt: skip
NAMES = [
    *_names({"Bob": "鲍勃", "Tom": "汤姆", "John": "约翰", "David": "大卫"}, gender="m"),
    *_names({"Mary": "玛丽", "Alice": "爱丽丝", "Anna": "安娜", "Lucy": "露西"}, gender="f"),
]
PEOPLE = PRONOUNS * 2 + NAMES  # a pronoun is drawn twice as often as a name
ROLES = _phrases({"teacher": "老师", "student": "学生", "doctor": "医生", "driver": "司机", "writer": "作家"})
ROLES_BY_GENDER = {"m": _phrases({"boy": "男孩", "man": "男人"}), "f": _phrases({"girl": "女孩", "woman": "女人"})}
TRAITS = _phrases({"smart": "聪明", "happy": "开心", "busy": "忙", "tall": "高", "tired": "累", "kind": "善良"})
# A Chinese adjective takes 很 where English has "is", and 不 or 非常 replaces it.
DEGREES = [Phrase("", "很"), Phrase("", "很"), Phrase("not ", "不"), Phrase("very ", "非常")]
FEELINGS = _phrases({"love": "爱", "like": "喜欢", "know": "认识", "need": "需要", "trust": "信任", "hate": "讨厌"})
ACTIVITIES = _phrases({
    "read books": "看书", "drink tea": "喝茶", "play ball": "打球", "eat dinner": "吃晚饭", "sing": "唱歌",
    "work": "工作", "travel": "旅游", "learn Chinese": "学中文", "write letters": "写信", "run": "跑步",
})  # fmt: skip
WISHES = [Phrase("", ""), Phrase("want to ", "想")]
PLACES = _phrases({"at home": "在家", "at school": "在学校", "in the park": "在公园", "in Beijing": "在北京"})
TIMES = _phrases({"every day": "每天", "in the morning": "早上", "in the evening": "晚上", "on Sunday": "星期天"})
NUMBERS = _phrases({"a": "一", "two": "两", "three": "三", "four": "四", "five": "五"})
ADJECTIVES = _phrases({"red": "红色的", "white": "白色的", "black": "黑色的", "new": "新"})
THINGS = [
    Thing("book", "书", "本"), Thing("cat", "猫", "只"), Thing("dog", "狗", "只"), Thing("car", "车", "辆"),
    Thing("table", "桌子", "张"),
]  # fmt: skip


def toy_corpus() -> dict[str, list[tuple[str, str]]]:
    """Returns the English-Chinese pairs of each split. They are always the same, and no sentence is in two splits."""
    rng = random.Random(0)
    patterns: list[Callable[[random.Random], Phrase]] = [_feeling, _introduction, _activity, _purchase, _relative]
    chinese_by_english: dict[str, str] = {}
    while len(chinese_by_english) < sum(SIZES.values()):
        pattern = rng.choice(patterns)
        english, chinese = pattern(rng)
        english = english[0].upper() + english[1:]
        if english not in UNSEEN:
            chinese_by_english[english] = chinese

    pairs = rng.sample(list(chinese_by_english.items()), len(chinese_by_english))
    splits = {}
    for split, size in SIZES.items():
        splits[split], pairs = pairs[:size], pairs[size:]
    return splits


def _feeling(rng: random.Random) -> Phrase:
    """Returns a sentence such as "Tom does not trust her"."""
    who, whom = _two_people(rng)
    verb = rng.choice(FEELINGS)
    return _clause(rng, who, Phrase(f"{verb.english} {whom.object}", verb.chinese + whom.chinese))


def _introduction(rng: random.Random) -> Phrase:
    """Returns a sentence such as "Mary is a doctor, she is very busy"."""
    who = rng.choice(NAMES)
    trait = rng.choice(TRAITS)
    role = rng.choice(ROLES + ROLES_BY_GENDER[who.gender])
    degree = rng.choice(DEGREES)
    pronoun = HE if who.gender == "m" else SHE
    return Phrase(
        f"{who.subject} is a {role.english}, {pronoun.subject} is {degree.english}{trait.english}.",
        f"{who.chinese}是一个{role.chinese}，{pronoun.chinese}{degree.chinese}{trait.chinese}。",
    )


def _activity(rng: random.Random) -> Phrase:
    """Returns a sentence such as "We want to sing with Bob at home every day"."""
    who, friend = _two_people(rng)
    activity = rng.choice(ACTIVITIES)
    company = _optional(rng, [Phrase(f"with {friend.object}", f"和{friend.chinese}一起")])
    place = _optional(rng, PLACES)
    time = _optional(rng, TIMES)
    wish = rng.choice(WISHES)
    predicate = Phrase(
        wish.english + activity.english + company.english + place.english + time.english,
        wish.chinese + place.chinese + company.chinese + activity.chinese,
    )
    return _clause(rng, who, predicate, chinese_time=time.chinese)


def _purchase(rng: random.Random) -> Phrase:
    """Returns a sentence such as "I bought two red books for you"."""
    who, whom = _two_people(rng)
    number = rng.choice(NUMBERS)
    adjective = _optional(rng, ADJECTIVES)
    thing = rng.choice(THINGS)
    recipient = _optional(rng, [Phrase(f"for {whom.object}", f"给{whom.chinese}")])
    noun = thing.english if number.english == "a" else f"{thing.english}s"
    return Phrase(
        f"{who.subject} bought {number.english}{adjective.english} {noun}{recipient.english}.",
        f"{who.chinese}{recipient.chinese}买了{number.chinese}{thing.measure_word}{adjective.chinese}{thing.chinese}。",
    )


def _relative(rng: random.Random) -> Phrase:
    """Returns a sentence such as "The teacher who knows me is tall"."""
    role = rng.choice(ROLES)
    verb = rng.choice(FEELINGS)
    whom = rng.choice(PEOPLE)
    trait = rng.choice(TRAITS)
    return Phrase(
        f"the {role.english} who {verb.english}s {whom.object} is {trait.english}.",
        f"{verb.chinese}{whom.chinese}的{role.chinese}很{trait.chinese}。",
    )


def _clause(rng: random.Random, who: Person, predicate: Phrase, chinese_time: str = "") -> Phrase:
    """Returns a statement, a denial or a question. In Chinese, the time comes between the subject and the 不."""
    do = who.conjugate("do")
    opening = who.chinese + chinese_time
    statement = Phrase(f"{who.subject} {who.conjugate(predicate.english)}.", f"{opening}{predicate.chinese}。")
    denial = Phrase(f"{who.subject} {do} not {predicate.english}.", f"{opening}不{predicate.chinese}。")
    question = Phrase(f"{do} {who.subject} {predicate.english}?", f"{opening}{predicate.chinese}吗？")
    return rng.choice([statement, statement, denial, question])


def _two_people(rng: random.Random) -> tuple[Person, Person]:
    who = rng.choice(PEOPLE)
    return who, rng.choice([other for other in PEOPLE if other != who])


def _optional(rng: random.Random, choices: list[Phrase]) -> Phrase:
    """Returns one of the choices, with a space before its English, or half of the time an empty phrase."""
    phrase = rng.choice(choices)
    if rng.random() < 0.5:
        return Phrase(f" {phrase.english}", phrase.chinese)
    return Phrase("", "")
