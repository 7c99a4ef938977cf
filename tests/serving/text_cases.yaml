# Model-written cases that both `Translator` and the static site must get right.
# `sentences` is how the text is cut, if it has several. The translation must hold each of `keeps`.
- text: I love you. Bob is a boy, he is smart!
  sentences: [I love you., "Bob is a boy, he is smart!"]
- text: "What?! I love you.\n\n  1. He is smart.\tBob is here."
  sentences: ["What?!", I love you., 1. He is smart., Bob is here.]
  keeps: ["\n\n  1. ", "\t"]
- text: Mr. Bob is at St. Mary in the U.S. today. He is smart.
  sentences: [Mr. Bob is at St. Mary in the U.S. today., He is smart.]
- text: Bob loves https://example.org/a.b?c=1 and me@example.org.
  keeps: ["https://example.org/a.b?c=1", me@example.org]
- text: Bob loves {name} and `a. B` and %s.
  keeps: ["{name}", "`a. B`", "%s"]
- text: Bob has 17 dogs and 3.14 cats.
  keeps: ["17", "3.14"]
- text: I love you 🐶
  keeps: [🐶]
- text: I LOVE YOU.
- text: bob is a boy, he is smart.
- text: Bob Is A Boy, He Is Smart.
- text: I love you
- text: 12:30 - 14:00
  keeps: [12:30 - 14:00]
- text: "I  love cafe\u0301 and 鑫."
- text: Bob has 11 cats, 22 dogs, 33 birds, 99 boys and 99 girls at -5.
  keeps: ["11", "22", "33", "99", "-5"]
- text: Bob loves 50% of ½ and ™.
  keeps: ["50%", ½, ™]
- text: Bob loves the MP3 and the B52.
  keeps: [MP3, B52]
- text: Bob loves 555-123-4567.
  keeps: [555-123-4567]
- text: "- [x] I love you."
  keeps: ["- [x] "]
- text: "Ｉ lo\u00adve the ﬁsh… and Bob’s"
- text: I love [you](https://example.org) and <b>Bob</b>.
  keeps: ["[", "](https://example.org)", <b>, </b>]
