ckpt_test(plan SOURCES planner_test.cpp secant_search_test.cpp LINK ckpt_no_gpu ckpt_plan)
