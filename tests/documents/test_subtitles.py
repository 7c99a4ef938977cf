import re

import pytest
from translating import Rewriter, translated


def subrip(*texts, pause=0):
    starts = [index * (1 + pause) for index in range(len(texts))]
    times = [f"00:00:{start:02},000 --> 00:00:{start + 1:02},000" for start in starts]
    return "".join(f"{index + 1}\n{times[index]}\n{text}\n\n" for index, text in enumerate(texts))


@pytest.mark.parametrize(
    ("texts", "words", "expected"),
    [
        (["The dog", "is", "running."], {"The dog is running.": "狗在跑。"}, ["狗在跑。"] * 3),
        (["If it rains", "we stay."], {"If it rains we stay.": "如果下雨，我们就留下。"},
         ["如果下雨，", "我们就留下。"]),
        (["The dog is", "running. A man", "sleeps."],
         {"The dog is running.": "Der Hund läuft.", "A man sleeps.": "Er ruht."},
         ["Der Hund", "läuft. Er", "ruht."]),
        (["<i>The dog</i>\n<i>runs.</i>"], {"The dog runs.": "狗在跑。"}, ["<i>狗在跑。</i>"]),
        (["{\\an8}- Go!\n- <i>No</i> way."], {"Go!": "Los!", "<1>No</1> way.": "Gar <1>nicht</1>."},
         ["{\\an8}- Los!\n- Gar <i>nicht</i>."]),
        (["♪ A song ♪", "[dog barks] BOB: Stop"], {"A song": "Ein Lied", "dog barks": "Hund bellt", "Stop": "Halt"},
         ["♪ Ein Lied ♪", "[Hund bellt] BOB: Halt"]),
        (["A dog runs...", "...in the park."], {"A dog runs in the park.": "Ein Hund läuft im Park."},
         ["Ein Hund...", "...läuft im Park."]),
        (["Go. [bark] ANN: No."], {"Go.": "Los.", "bark": "Wau", "No.": "Nein."}, ["Los. [Wau] ANN: Nein."]),
        (["Ask Mr.", "Smith."], {"Ask Mr. Smith.": "Frag Smith."}, ["Frag", "Smith."]),
        (["The dog\n\nruns.", "7"], {"The dog runs.": "Er läuft.", "7": "7"}, ["Er läuft.", "7"]),
    ],
)  # fmt: skip
def test_a_sentence_is_translated_whole_and_shared_out(texts, words, expected, tmp_path):
    assert translated(tmp_path, "srt", subrip(*texts), words) == subrip(*expected)


def test_a_pause_ends_a_sentence_that_has_no_stop(tmp_path):
    for pause, expected in [(0, ["a dog runs a man sleeps"]), (3, ["a dog runs", "a man sleeps"])]:
        translator = Rewriter(str)
        translated(tmp_path, "srt", subrip("a dog runs", "a man sleeps", pause=pause), translator)
        assert translator.seen == expected


@pytest.mark.parametrize("words", ["Der große Hund & ich", "狗在跑"])
def test_word_timings_stay_in_order_between_words(words, tmp_path):
    head = "WEBVTT\n\nintro\n00:00:01.000 --> 00:00:04.000 align:start\n"
    text = head + "<v Bob>The<00:00:02.000><c> dog</c><00:00:03.000><c> runs</c>\n\nNOTE kept\n"
    result = translated(tmp_path, "vtt", text, {"The dog runs": words})
    assert re.findall("<.*?>", result) == re.findall("<.*?>", text)
    assert result.startswith(head) and result.endswith("\n\nNOTE kept\n")
    assert re.sub("<.*?>", " ", result).split()[6:-2] == words.replace("&", "&amp;").split()
