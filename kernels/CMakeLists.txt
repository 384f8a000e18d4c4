add_subdirectory(simd)

cplab_library(kernels TORCH
  SOURCES
    attention/all_gather.cpp
    attention/attention.cpp
    attention/blockwise.cpp
    attention/flash.cpp
    attention/mask.cpp
    attention/merge.cpp
    attention/plan.cpp
    attention/ring.cpp
    attention/rope.cpp
    attention/schedule.cpp
    autograd.cpp
    collectives.cpp
    hyena/filters.cpp
    hyena/fir.cpp
    hyena/halo.cpp
    hyena/hyena.cpp
    hyena/modal.cpp
    hyena/modal_blocks.cpp
    hyena/rows.cpp
    layout/batch.cpp
    layout/carry.cpp
    layout/heads.cpp
    layout/layout.cpp
    layout/packing.cpp
    layout/regroup.cpp
    layout/shard.cpp
    mamba/mamba2.cpp
    mamba/scan.cpp
    moe/moe.cpp
  USES cplab_runtime cplab_simd)
