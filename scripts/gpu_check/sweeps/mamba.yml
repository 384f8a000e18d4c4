# Mamba-2 has no preset. These are one group of heads, and a whole wide layer.
op: mamba2
cp: [1, 8]
seq_len: 16k
head_dim: 64
state_size: 128
dtype: bfloat16
rounds: 5
sweeps:
  - {heads: 8, groups: 1}
  - {heads: 128, groups: 8}
