# The filters that have an aim against vtx come first.
preset: evo2-7b
op: [hyena-medium, hyena-long, hyena-short]
cp: 1
seq_len: 32k
dtype: bfloat16
rounds: 5
