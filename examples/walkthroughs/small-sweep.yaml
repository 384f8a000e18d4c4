# Four rows that take about a second, for docs/walkthroughs.md. examples/sweeps/nightly.yaml is a fuller sweep.
op: [attention, hyena-short]
cp: [1, 2]
seq_len: 512
heads: 2
head_dim: 32
channels: 32
rounds: 3
