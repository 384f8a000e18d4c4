# Each operator at a size that takes milliseconds, so that five processes take under two minutes on two cores.
schema_version: 1
cp: [1, 2, 4]
pass: fwd+bwd
sweeps:
  - op: attention
    strategy: [ring, all-to-all]
    seq_len: 1k
    heads: 4
    head_dim: 32
  - op: [hyena-short, hyena-medium, hyena-long]
    seq_len: 4k
    channels: 128
