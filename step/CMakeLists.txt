cplab_library(step TORCH
  SOURCES
    dataset.cpp
    invariants.cpp
    judge.cpp
    location.cpp
    model/model.cpp
    model/parameters.cpp
    parallel_mixers.cpp
    plan.cpp
    random.cpp
    recorder.cpp
    reference/operators.cpp
    reference/run.cpp
    scenario.cpp
    scenario_json.cpp
    scenario_keys.cpp
    site.cpp
    slots.cpp
    step.cpp
    tolerance.cpp
    trial.cpp
  USES cplab_kernels)
