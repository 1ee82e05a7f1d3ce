/* The largest element of each row and where it is, through a prepared plan, on the CPU. */
#include <dynreduce/dynreduce.h>
#include <stdio.h>
#include <stdlib.h>

static void check(dynreduce_status status) {
  if (status == DYNREDUCE_SUCCESS) return;
  fprintf(stderr, "%s\n", dynreduce_last_error());
  exit(1);
}

int main(void) {
  const float scores[2][4] = {{3, 9, 4, 1}, {2, 0, 5, 7}};
  const int64_t lengths[] = {2, 4};
  const int32_t axis = 1;
  const dynreduce_operation max = {.struct_size = sizeof max, .op = DYNREDUCE_OP_MAX, .indices = 1};
  const dynreduce_problem problem = {.struct_size = sizeof problem,
                                     .type = DYNREDUCE_TYPE_F32,
                                     .rank = 2,
                                     .lengths = lengths,
                                     .axes = &axis,
                                     .axis_count = 1,
                                     .operations = &max,
                                     .operation_count = 1};

  const dynreduce_engine_options options = {.struct_size = sizeof options,
                                            .backend = DYNREDUCE_BACKEND_CPU};
  dynreduce_engine* engine;
  dynreduce_plan* plan;
  size_t workspace_bytes;
  check(dynreduce_engine_create(&options, &engine));
  check(dynreduce_plan_create(engine, &problem, &plan));
  check(dynreduce_plan_workspace_bytes(plan, &workspace_bytes));
  void* workspace = malloc(workspace_bytes);

  float best[2];
  int64_t where[2];
  const dynreduce_output output = {.struct_size = sizeof output,
                                   .values = best,
                                   .values_bytes = sizeof best,
                                   .indices = where,
                                   .indices_bytes = sizeof where};
  check(dynreduce_plan_run(plan, scores, sizeof scores, &output, 1, workspace, workspace_bytes,
                           NULL));
  for (int row = 0; row < 2; ++row) printf("row %d: %g at %d\n", row, best[row], (int)where[row]);

  free(workspace);
  dynreduce_plan_destroy(plan);
  dynreduce_engine_destroy(engine);
  return 0;
}
