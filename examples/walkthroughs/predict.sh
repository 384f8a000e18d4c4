#!/usr/bin/env bash
# The launch of the job in failed-job.log. cplab check reads this file and never runs it.

predict_evo2 --fasta genes.fa --ckpt-dir evo2-7b --output-dir scores \
  --context-parallel-size "${CP:-2}" --output-log-prob-seqs
