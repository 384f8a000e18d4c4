# The memory-bound operators, on one GPU and as the slowest of 8 ranks.
preset: evo2-7b
op: [shard, merge, hyena-projection, hyena-short, hyena-medium, hyena-long]
cp: [1, 8]
seq_len: 32k
dtype: bfloat16
rounds: 5
