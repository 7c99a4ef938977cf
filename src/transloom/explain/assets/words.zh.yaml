title: 一句话如何穿过 Transformer
about: 下面的每个数都来自这个模型真实的前向计算。它有 {parameters} 个参数，编码器 {encoder_layers} 层、解码器 {decoder_layers} 层，宽度 {d_model}，每层 {num_heads} 个注意力头。
variant: 这个模型是一个变体（{name}），而本页讲的是标准模型。正弦位置编码、查询、键和它们的分数都按标准模型的用法显示，变体自己的部件没有画出。
own_translation: 本页跟随给定的译文。模型自己的译文是：
source: 源语言
target: 目标语言
negative: 负
positive: 正
legend: 色条只画出向量的前几个数，把指针移上去可以读数。

tokens: 词元
tokens_intro: 模型只认数字，所以先把句子切成词表里的小片。词表共 {vocab_size} 个词元，两种语言共用。常见的词是一片，少见的词是几片。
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
cross_attention_note: 译文看源句。查询来自解码器，键和值来自编码器。每个词元的任务是选出它的下一个，所以它看的是接下来要译的内容。
input: 输入
input_note: 上一步交过来的词元向量。
norm: 归一化
norm_note: LayerNorm 把向量调整到均值 0、方差 1，再乘上学到的比例。
query: 查询 Q
query_note: 一个学到的投影，表示这个词元在找什么。每个头有自己的 {d_k} 个数。
compare: 分数、掩码和 softmax
compare_note: 每个词元都提供一个供人查找的键，和一个要交出去的值。查询与键的点积除以 √{d_k} 就是分数。掩码把不许看的分数改成 −∞，softmax 再把分数变成总和为 1 的权重。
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
relu_note: 向量扩宽到 {d_ff} 个数，其中的负数都变成 0。
gelu: 扩宽，再过 GELU
gelu_note: 向量扩宽到 {d_ff} 个数。较大的数几乎不变，负数则变得接近 0。
swish: 扩宽，再过 swish
swish_note: 向量扩宽到 {d_ff} 个数，每个数再乘以它自己的 sigmoid 值，所以负数变得接近 0。
contracted: 收窄
contracted_note: 回到 {d_model} 个数。

attentions: 三种注意力
attentions_intro: 同一个机制扮演三种角色，每个头都会学出自己的习惯。找一找总盯着前一个词元的头，再在交叉注意力里找一找指向下一个待译词的头。
every_head: 所有的头
every_head_note: 每幅小图里，行是发出查询的词元，列是被看的词元。请选一个头。
one_head: 谁在看谁
one_head_note: 左边的词元看右边的词元。指向一个词元，就只显示它的连线。

generation: 生成
generation_intro: 解码器一次写一个词元。它读入已经写出的部分（前面加起始词元，整体右移一位），算出词表里每个词元接在后面的概率，写到结束词元 </s> 为止。
step: 第 {step} 步，共 {steps} 步
back: 上一步
"on": 下一步
next: 下一个词元
next_note: 解码器已经读入：
likeliest: 最可能的下一个词元如下，实心的是这条译文选用的：
ended: 这条译文已经结束
ended_note: 搜索还会多走几步，因为别的候选按长度折算后可能得分更高。
beams: 束搜索的候选
beams_note: 眼前最可能的词元未必通向最好的句子，所以搜索同时保留几个开头。分数是各词元对数概率之和。
kept: 保留
dropped: 淘汰
finished: 完成
disagreements: 模型不同意的地方
disagreements_note: 给定前面所有词元时，下面这些都不是模型的首选。
prefers: 排第 {rank}。模型的首选是
agrees: 没有。每个词元都是它的首选。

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
