ckpt_library(plan
  SOURCES
    budgets.cpp candidates.cpp device_rates.cpp estimate.cpp fit.cpp phase_recorder.cpp plan_text.cpp planner.cpp
    secant_search.cpp
  PUBLIC ckpt_step)
