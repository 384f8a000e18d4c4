cplab_library(step TORCH
  SOURCES
    dataset.cpp
    invariants.cpp
    judge.cpp
    model/model.cpp
    model/parameters.cpp
    parallel_mixers.cpp
    plan.cpp
    random.cpp
    reference/operators.cpp
    reference/run.cpp
    scenario.cpp
    scenario_json.cpp
    slots.cpp
    step.cpp
    tolerance.cpp
    trial.cpp
  USES cplab_kernels)
