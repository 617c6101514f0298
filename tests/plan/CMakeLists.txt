ckpt_test(plan SOURCES secant_search_test.cpp LINK ckpt_plan)
