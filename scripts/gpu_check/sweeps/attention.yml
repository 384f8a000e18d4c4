# Every strategy, on one GPU and as the slowest of 8 ranks.
preset: llama3-8b
op: attention
strategy: all
cp: [1, 8]
seq_len: 32k
dtype: bfloat16
rounds: 3
