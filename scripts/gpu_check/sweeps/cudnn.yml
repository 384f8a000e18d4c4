# cuDNN runs on one GPU, so its rows have the whole sequence at CP 1.
op: attention
strategy: ring
cp: 8
seq_len: 32k
dtype: bfloat16
rounds: 5
sweeps:
  - {preset: evo2-7b}
  - {preset: llama3-8b}
