dynreduce_add_gtest(bench_tests SOURCES cases_test.cpp rig_test.cpp
                    LIBRARIES dynreduce_bench dynreduce_simulation)
dynreduce_add_pytest(bench_programs .)
