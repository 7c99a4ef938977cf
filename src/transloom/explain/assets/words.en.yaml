# The page's words. A name in braces is a value of the model's config, or one that the script gives.
title: One sentence through a Transformer
about: >-
  Every number below comes from this model's own forward pass, rounded. It has {parameters} parameters, in {encoder_layers}
  encoder and {decoder_layers} decoder layers of width {d_model}, with {num_heads} heads each.
variant: >-
  This model is a variant, {name}, and the page describes the standard one. The sinusoids, the queries, the keys and
  their scores are shown as the standard model would use them, and the variant's own parts are not shown.
own_translation: "The page follows the given translation. The model's own is:"
source: the source
target: the target
negative: negative
positive: positive
legend: A strip is a vector. Press it to read its numbers.

tokens: Tokens
tokens_intro: >-
  A model reads numbers, so the sentence is first cut into pieces from a vocabulary of {vocab_size}, which all
  its languages share. Common words are one piece, and rare ones are several.
pieces: The pieces and their ids
pieces_note: A dot stands for the space before a word. The last token, </s>, marks the end.
merges: How a word was built
merges_note: >-
  Byte-pair encoding starts from characters. In training it kept joining the commonest pair of neighbours, and now it
  replays those merges in order. Pick a word.
characters: characters
merge_number: merge {number}
unseen: Nothing is unknown
unseen_note: >-
  A new word falls into pieces that the vocabulary has. A new character is spelled by its two to four UTF-8 bytes, each
  of which has a token.

embeddings: Embeddings
embeddings_intro: >-
  Each token has a row of {d_model} learned numbers in one table. The same table reads the source, reads the target and
  scores the next token. Pick a token.
lookup: A product that is a lookup
lookup_note: Times a vector with a single 1 in it, the table gives one of its rows. So the code just takes that row.
one_hot: "One-hot: {vocab_size} numbers, all 0 but a 1 at place {id}"
table: × the table, {vocab_size} rows of {d_model}
row: = row {id}
neighbours: Nearest neighbours
neighbours_note: >-
  The cosine of two rows is 1 when they point the same way. Rows end up close because their tokens are used alike.
  Across two languages they need not: the layers above can do the translating.
among_source: Among the tokens of {source_lang}
among_target: Among the tokens of {target_lang}
among_any: Among all tokens

positions: Positions
positions_intro: >-
  Attention by itself cannot tell "dog bites man" from "man bites dog". So each position gets a fixed pattern of sines
  and cosines, which is added to the token that stands there.
waves: The sinusoid table
waves_note: A row for each position, from 0 at the top. Columns on the left turn fast, and those on the right slowly.
similarity: How alike positions are
similarity_note: The cosine of every two rows; darker is higher. It depends only on how far apart they are.
added: Added to the embeddings
added_note: Each embedding is multiplied by {embedding_scale} first, so that its position does not drown it out.
scaled_embedding: embedding
sinusoids: position
encoder_input: the encoder's input

block: One block, opened
block_intro: >-
  A layer does two things to each token's vector. Attention brings in what other tokens know, and a small network then
  works on the result. Pick a place in the model and a token. Shapes are for the whole sentence, a row for each token.
kind: Attention
layer: Layer
head: Head
encoder_attention: Encoder
encoder_attention_note: Every source token may look at every other.
decoder_attention: Masked decoder
decoder_attention_note: A target token may look only at itself and those before it. The later ones are not written yet.
cross_attention: Cross
cross_attention_note: The target looks at the source. Queries come from the decoder, keys and values from the encoder. A row is named by the token that it goes on to write, whose source it looks for.
input: Input
input_note: The token's vector, as the step before left it.
norm: Norm
norm_note: LayerNorm brings the vector to mean 0 and variance 1, then applies a learned scale, and any bias.
query: Query, Q
query_note: A learned projection that says what this token is looking for. Each head has its own {d_k} numbers.
compare: Scores, mask and softmax
compare_note: >-
  Each token offers a key to be found by, and a value to hand over. The query's dot product with a key, over √{d_k}, is
  its score. The mask sets forbidden scores to −∞, and the softmax turns the rest into weights that add up to 1.
  Press a score or a weight to see its arithmetic.
key_column: key, K
score_column: Q·K / √{d_k}
mask_column: mask
weight_column: softmax
value_column: value, V
mixed: Weighted sum
mixed_note: The values, each times its weight, added up. This is what the head found.
joined: All heads
joined_note: The {num_heads} heads' findings are set side by side, and projected once more.
residual: Residual
residual_note: The result is added to the input, so a layer need only learn what to change.
feed_forward: Feed-forward network
feed_forward_note: The same two-layer network runs on each token by itself.
after_cross: In a decoder layer it comes third, after masked attention and cross-attention.
relu: Expand, then ReLU
relu_note: The vector widens to {d_ff} numbers, and every negative one becomes 0. The first 32 are shown.
gelu: Expand, then GELU
gelu_note: The vector widens to {d_ff} numbers. Large ones pass almost unchanged, and negative ones end near 0. The first 32 are shown.
swish: Expand, then swish
swish_note: The vector widens to {d_ff} numbers, and each is multiplied by its own sigmoid, so negative ones end near 0. The first 32 are shown.
contracted: Contract
contracted_note: Back to {d_model} numbers.

attentions: The three attentions
attentions_intro: >-
  One mechanism plays three roles, and each head learns a habit of its own. Look for a head that watches the token
  before, and in cross-attention for one that finds the word to translate next.
every_head: Every head
every_head_note: In each picture a row is a token that looks, and a column one that is looked at. Pick a head.
one_head: Who looks at whom
one_head_note: Tokens on the left look at those on the right. Pick one to see its weights, and again to see all.

generation: Generation
generation_intro: >-
  The decoder writes one token at a time. It reads what it has written, shifted right behind a start token, and gives
  every token of the vocabulary a probability of coming next. It stops at the end token, </s>.
step: Step {step} of {steps}
back: Back
"on": Forward
next: The next token
next_note: "The decoder has read:"
likeliest: "Its likeliest next tokens that the search may write, with the one that this translation takes filled in:"
ended: This translation has ended
ended_note: The search goes on a little, in case another beam ends with a better score for its length.
beams: The beams
beams_note: >-
  The likeliest token now may lead to a poor sentence, so the search keeps several beginnings. Each is scored by the sum
  of its tokens' log-probabilities. The best {beams} that have not ended are kept. The last step shows who wins.
kept: kept
dropped: dropped
finished: finished
disagreements: Where the model disagrees
disagreements_note: Given all the tokens before it, each of these was not the model's first choice.
prefers: ranks {rank}. The model prefers
agrees: Nowhere. Every token is its first choice.

way_there: Around the model
way_there_note: >-
  The translate command tidies a text, and hides what the model must not change. It mends the result afterwards. This page
  follows what the model itself read and wrote.
typed: You typed
model_reads: The model reads
model_writes: The model writes
restored: translate gives
masked: "“{text}” is hidden from the model, which gets a placeholder at most. It comes back as “{result}”."
first_of_several: The text was translated in {sentences} parts. The page follows the first.
only_copied: The text has no words to translate, so translate only copies it. The page shows what the model would make of it.

close: Close
numbers: Numbers
number: number
place: place
token: token
score: score
highest: highest
sum: sum
weight: weight
update: result
scale: scale
bias: bias
show_arithmetic: Show the arithmetic
score_sum: "The {d_k} products add up to {sum}. Divided by √{d_k} = {root}, that is the score {score}."
softmax_sum: >-
  The highest score, {highest}, is taken from each, which changes no weight and keeps the powers of e small. Those add up
  to {sum}, and each is divided by that.
mixed_sum: The products add up to {sum}, which is number {place} of the weighted sum.
norm_sum: >-
  The {d_model} numbers add up to {sum}, so their mean μ is {mean}. The squares add up to {squares}, so the variance is
  {variance}. σ is the root of that plus 0.00001, which is {deviation}.

unfinished: unfinished
ends_too_low: ends too low
ends_too_low_note: A candidate that ends counts as finished only if it is among the step's best {beams}.
outcome: Who wins, and why the search stops
outcome_note: >-
  Every token lowers the sum, so a short translation would nearly always win. Each finished one is therefore divided by a
  penalty that grows with its length, and the highest score wins.
length: tokens
logprob: sum
penalty: penalty
passed_over: The translate command passed over the winner, which lost or repeated something, and took the next best without that fault.
stop_no_better: >-
  The search stops because it has {beams} finished translations, and the best unfinished one scores only {best_live} at its
  present length. It would have to beat {to_beat} to be among them.
stop_at_limit: The search stops because it has reached {length} tokens, the limit for a source of this length.

# These take the place of the words above, for a published model that has such a trait.
for_some_models:
  sentencepiece:
    tokens_intro: >-
      A model reads numbers, so the sentence is first cut into pieces. SentencePiece, this model's tokenizer, knows how
      common each piece is, and takes the likeliest cut. Common words are one piece, and rare ones are several.
    pieces_note: The sign ▁ stands for the space before a word. The last token, </s>, marks the end.
    unseen: What the vocabulary lacks
    unseen_note: A new word falls into pieces that the vocabulary has. A new character becomes <unk>, and is lost.
  output_bias:
    generation_intro: >-
      The decoder writes one token at a time. It reads what it has written, shifted right behind a start token, and
      scores every token of the vocabulary. This model adds a learned bias to each score, and a softmax turns them into
      probabilities of coming next. It stops at the end token, </s>.
  two_tables:
    embeddings_intro: >-
      Each token has a row of {d_model} learned numbers in a table. This is the source's. The model has a second one,
      which reads the target and scores the next token. Pick a token.
    one_hot: "One-hot: {source_vocab_size} numbers, all 0 but a 1 at place {id}"
    table: × the table, {source_vocab_size} rows of {d_model}
