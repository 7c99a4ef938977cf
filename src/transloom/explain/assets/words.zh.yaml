title: 一句话如何穿过 Transformer
about: 下面的每个数都来自这个模型真实的前向计算（已四舍五入）。它有 {parameters} 个参数，编码器 {encoder_layers} 层、解码器 {decoder_layers} 层，宽度 {d_model}，每层 {num_heads} 个注意力头。
variant: 这个模型是一个变体（{name}），而本页讲的是标准模型。正弦位置编码、查询、键和它们的分数都按标准模型的用法显示，变体自己的部件没有画出。
own_translation: 本页跟随给定的译文。模型自己的译文是：
source: 源语言
target: 目标语言
negative: 负
positive: 正
legend: 每个色条是一个向量，点开可以读到它的每个数。

tokens: 词元
tokens_intro: 模型只认数字，所以先把句子切成词表里的小片。词表共 {vocab_size} 个词元，各语言共用。常见的词是一片，少见的词是几片。
pieces: 词元和它们的编号
pieces_note: 圆点表示词前的空格。最后的 </s> 表示句子结束。
merges: 一个词是怎样拼成的
merges_note: 字节对编码（BPE）从单个字符出发。训练时它不断合并最常相邻的一对，现在按同样的顺序重放这些合并。请选一个词。
characters: 字符
merge_number: 合并 {number}
unseen: 没有不认识的字
unseen_note: 没见过的词会拆成词表里已有的小片。没见过的字符用它的 2 到 4 个 UTF-8 字节来拼，每个字节都有自己的词元。

embeddings: 嵌入
embeddings_intro: 每个词元在一张表里占一行，共 {d_model} 个学到的数。读源句、读译文、给下一个词元打分，用的都是这张表。请选一个词元。
lookup: 矩阵乘法其实就是查表
lookup_note: 只有一个 1 的向量乘以这张表，得到的正是其中一行，所以代码直接把这一行取出来。
one_hot: 独热向量：{vocab_size} 个数，只有第 {id} 位是 1，其余是 0
table: × 嵌入表，{vocab_size} 行，每行 {d_model} 个数
row: = 第 {id} 行
neighbours: 最近的邻居
neighbours_note: 两行方向相同时，余弦为 1。用法相近的词元，它们的行会自己靠拢。两种语言之间则未必如此，因为翻译可以交给上面的各层。
among_source: 在{source_lang}的词元中
among_target: 在{target_lang}的词元中
among_any: 在全部词元中

positions: 位置
positions_intro: 注意力本身分不清“我打球”和“球打我”。所以每个位置都有一组固定的正弦和余弦值，加在该位置的词元上。
waves: 正弦位置表
waves_note: 每个位置一行，最上面是位置 0。左边的列变化快，右边的列变化慢。
similarity: 位置之间有多像
similarity_note: 任意两行的余弦，颜色越深越大。它只取决于两个位置相隔多远。
added: 加到嵌入上
added_note: 嵌入先乘以 {embedding_scale}，免得被位置信息盖过。
scaled_embedding: 嵌入
sinusoids: 位置
encoder_input: 编码器的输入

block: 拆开一层
block_intro: 每一层对词元的向量做两件事：注意力从别的词元取来信息，再由一个小网络加工。请选择模型中的位置和一个词元。括号里是整句话的形状，每个词元一行。
kind: 注意力
layer: 层
head: 头
encoder_attention: 编码器
encoder_attention_note: 源句的每个词元都可以看到其他所有词元。
decoder_attention: 带掩码的解码器
decoder_attention_note: 译文的词元只能看到自己和前面的词元，因为后面的还没有写出来。
cross_attention: 交叉
cross_attention_note: 译文看源句。查询来自解码器，键和值来自编码器。每一行以它即将写出的词元命名，它在源句里找的正是这个词元的出处。
input: 输入
input_note: 上一步交过来的词元向量。
norm: 归一化
norm_note: LayerNorm 把向量调整到均值 0、方差 1，再乘上学到的比例，有偏置则加上偏置。
query: 查询 Q
query_note: 一个学到的投影，表示这个词元在找什么。每个头有自己的 {d_k} 个数。
compare: 分数、掩码和 softmax
compare_note: 每个词元都提供一个供人查找的键，和一个要交出去的值。查询与键的点积除以 √{d_k} 就是分数。掩码把不许看的分数改成 −∞，softmax 再把分数变成总和为 1 的权重。点开分数或权重，可以看到完整的算式。
key_column: 键 K
score_column: Q·K / √{d_k}
mask_column: 掩码
weight_column: softmax
value_column: 值 V
mixed: 加权求和
mixed_note: 每个值乘以它的权重再相加，就是这个头找到的信息。
joined: 合并各头
joined_note: 把 {num_heads} 个头的结果并排拼起来，再做一次投影。
residual: 残差
residual_note: 结果加回到输入上，所以每一层只需学会该改什么。
feed_forward: 前馈网络
feed_forward_note: 同一个两层网络，分别作用于每个词元。
after_cross: 在解码器里它排第三，前面是带掩码的注意力和交叉注意力。
relu: 扩宽，再过 ReLU
relu_note: 向量扩宽到 {d_ff} 个数，其中的负数都变成 0。这里只显示前 32 个。
gelu: 扩宽，再过 GELU
gelu_note: 向量扩宽到 {d_ff} 个数。较大的数几乎不变，负数则变得接近 0。这里只显示前 32 个。
swish: 扩宽，再过 swish
swish_note: 向量扩宽到 {d_ff} 个数，每个数再乘以它自己的 sigmoid 值，所以负数变得接近 0。这里只显示前 32 个。
contracted: 收窄
contracted_note: 回到 {d_model} 个数。

attentions: 三种注意力
attentions_intro: 同一个机制扮演三种角色，每个头都会学出自己的习惯。找一找总盯着前一个词元的头，再在交叉注意力里找一找指向下一个待译词的头。
every_head: 所有的头
every_head_note: 每幅小图里，行是发出查询的词元，列是被看的词元。请选一个头。
one_head: 谁在看谁
one_head_note: 左边的词元看右边的词元。选中一个词元可以看到它的权重，再选一次则显示全部。

generation: 生成
generation_intro: 解码器一次写一个词元。它读入已经写出的部分（前面加起始词元，整体右移一位），算出词表里每个词元接在后面的概率，写到结束词元 </s> 为止。
step: 第 {step} 步，共 {steps} 步
back: 上一步
"on": 下一步
next: 下一个词元
next_note: 解码器已经读入：
likeliest: 在搜索允许写出的词元中，最可能的如下，实心的是这条译文选用的：
ended: 这条译文已经结束
ended_note: 搜索还会多走几步，因为别的候选按长度折算后可能得分更高。
beams: 束搜索的候选
beams_note: 眼前最可能的词元未必通向最好的句子，所以搜索同时保留几个开头。分数是各词元对数概率之和。尚未结束的候选中，最好的 {beams} 个会被保留。最后一步会显示谁胜出。
kept: 保留
dropped: 淘汰
finished: 完成
disagreements: 模型不同意的地方
disagreements_note: 给定前面所有词元时，下面这些都不是模型的首选。
prefers: 排第 {rank}。模型的首选是
agrees: 没有。每个词元都是它的首选。

way_there: 模型之外的处理
way_there_note: translate 命令会先整理文本，把模型不该改动的内容藏起来，事后再修补译文。本页跟随的是模型自己读到和写出的内容。
typed: 你的输入
model_reads: 模型读到
model_writes: 模型写出
restored: translate 给出
masked: “{text}”不会交给模型，模型至多看到一个占位符。它在译文里还原为“{result}”。
first_of_several: 这段文本分成 {sentences} 部分翻译，本页跟随第一部分。
only_copied: 这段文本没有需要翻译的词，translate 只是照抄。本页显示的是模型会怎样处理它。

close: 关闭
numbers: 数值
number: 数值
place: 位
token: 词元
score: 分数
highest: 最高分
sum: 总和
weight: 权重
update: 结果
scale: 比例
bias: 偏置
show_arithmetic: 查看算式
score_sum: 这 {d_k} 个乘积之和是 {sum}，除以 √{d_k} = {root}，得到分数 {score}。
softmax_sum: 每个分数先减去最高分 {highest}，这不改变权重，只是让 e 的幂不致过大。这些幂之和是 {sum}，再用每个幂除以它。
mixed_sum: 这些乘积之和是 {sum}，也就是加权和的第 {place} 位。
norm_sum: 这 {d_model} 个数之和是 {sum}，所以均值 μ 是 {mean}。平方之和是 {squares}，所以方差是 {variance}。方差加 0.00001 再开方，得到 σ = {deviation}。

unfinished: 未完成
ends_too_low: 结束但名次靠后
ends_too_low_note: 写出结束词元的候选，只有排在这一步的前 {beams} 名才算完成。
outcome: 谁胜出，搜索为什么停下
outcome_note: 每多一个词元，总和就更低，这样短的译文几乎总会赢。所以每条完成的译文都要除以一个随长度增大的惩罚，得分最高的胜出。
length: 词元数
logprob: 总和
penalty: 惩罚
passed_over: 得分最高的译文有遗漏或重复，所以 translate 命令改用了没有这个毛病的次优译文。
stop_no_better: 搜索已有 {beams} 条完成的译文，而最好的未完成候选按当前长度只得 {best_live} 分，要超过 {to_beat} 才能挤进去，所以搜索停下。
stop_at_limit: 搜索已写到 {length} 个词元，达到了这个长度的源句所允许的上限，所以停下。

for_some_models:
  sentencepiece:
    tokens_intro: 模型只认数字，所以先把句子切成小片。这个模型的分词器 SentencePiece 知道每一片有多常见，会选出最可能的切法。常见的词是一片，少见的词是几片。
    pieces_note: 符号 ▁ 表示词前的空格。最后的 </s> 表示句子结束。
    unseen: 词表里没有的字
    unseen_note: 没见过的词会拆成词表里已有的小片。没见过的字符会变成 <unk>，就此丢失。
  output_bias:
    generation_intro: 解码器一次写一个词元。它读入已写出的内容（右移一位，前面加上起始词元），给词表里的每个词元打分。这个模型再给每个分数加上一个学到的偏置，softmax 把分数变成下一个词元的概率。写到结束词元 </s> 就停下。
  two_tables:
    embeddings_intro: 每个词元在表里占一行，共 {d_model} 个学到的数。这是源句的表。模型另有一张表，用来读译文、给下一个词元打分。请选一个词元。
    one_hot: 独热向量：{source_vocab_size} 个数，只有第 {id} 位是 1，其余是 0
    table: × 嵌入表，{source_vocab_size} 行，每行 {d_model} 个数
