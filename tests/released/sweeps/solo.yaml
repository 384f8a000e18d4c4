# Every strategy at CP 2, to run both for real and under --transport solo.
schema_version: 1
cp: 2
strategy: all
pass: [fwd, fwd+bwd]
rounds: 5
sweeps:
  - {op: attention, strategy: [ring, all-gather, all-to-all], seq_len: 4k}
  - {op: [hyena-short, hyena-medium, hyena-long], seq_len: 32k}
  - {op: mamba2, seq_len: 8k}
