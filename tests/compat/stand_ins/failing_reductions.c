/* The stand-ins' own reductions. They fail with status 1, so a result must come from ours. */

#define FAILING(name) \
  int name(void) { return 1; }

/* NOLINTBEGIN(readability-identifier-naming): the names are the vendors'. */
FAILING(cudnnGetReductionIndicesSize)
FAILING(cudnnGetReductionWorkspaceSize)
FAILING(cudnnReduceTensor)
FAILING(miopenGetReductionIndicesSize)
FAILING(miopenGetReductionWorkspaceSize)
FAILING(miopenReduceTensor)
FAILING(miopenReduceExtremeForward)
FAILING(miopenGetReduceCalculationWorkspaceSize)
FAILING(miopenReduceCalculationForward)
/* NOLINTEND(readability-identifier-naming) */
