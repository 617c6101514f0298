ckpt_test(plan SOURCES secant_search_test.cpp LINK ckpt_no_gpu ckpt_plan)
