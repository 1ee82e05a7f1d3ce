/* Usage: miopen_reductions BACKEND [preloaded]
 * Checks the results and statuses of MIOpen's reductions. */
#include <math.h>

#include "miopen_checks.h"

static miopenHandle_t handle;
static miopenReduceTensorDescriptor_t reduction;
static const Tensor no_tensor;

static void choose(miopenReduceTensorOp_t op, miopenDataType_t compute_type, bool propagates_nan,
                   bool indices) {
  CHECK_OK(miopenSetReduceTensorDescriptor(reduction, op, compute_type, propagates_nan, indices,
                                           MIOPEN_32BIT_INDICES));
}

static miopenStatus_t query(miopenTensorDescriptor_t a, miopenTensorDescriptor_t c) {
  size_t bytes = 0;
  return miopenGetReductionWorkspaceSize(handle, reduction, a, c, &bytes);
}

static size_t workspace_size(Tensor a, Tensor c) {
  size_t bytes = 0;
  CHECK_OK(miopenGetReductionWorkspaceSize(handle, reduction, a.descriptor, c.descriptor, &bytes));
  return bytes;
}

static size_t indices_size(Tensor a, Tensor c) {
  size_t bytes = 1;
  CHECK_OK(miopenGetReductionIndicesSize(handle, reduction, a.descriptor, c.descriptor, &bytes));
  return bytes;
}

static miopenStatus_t reduce_in(void* workspace, size_t workspace_bytes, Tensor a, Tensor c,
                                Tensor indices, double alpha, double beta) {
  const float floats[] = {(float)alpha, (float)beta};
  const bool doubles = a.type == miopenDouble;
  return miopenReduceTensor(handle, reduction, indices.data, indices.bytes, workspace,
                            workspace_bytes, doubles ? (const void*)&alpha : &floats[0],
                            a.descriptor, a.data, doubles ? (const void*)&beta : &floats[1],
                            c.descriptor, c.data);
}

/* For tensors so small that they need no workspace. */
static miopenStatus_t reduce(Tensor a, Tensor c, Tensor indices) {
  return reduce_in(NULL, 0, a, c, indices, 1, 0);
}

static void every_operation(void) {
  static const double expected[][2] = {{1, 17}, {-16, 240},   {-4, 2}, {2, 6},
                                       {4, 6},  {0.25, 4.25}, {9, 17}, {5, 9}};
  const Tensor a =
      fill(make_tensor(miopenFloat, SHAPE(2, 4), PACKED), VALUES(-4, 1, 2, 2, 2, 4, 5, 6));
  const Tensor c = make_tensor(miopenFloat, SHAPE(2, 1), PACKED);
  for (int op = MIOPEN_REDUCE_TENSOR_ADD; op <= MIOPEN_REDUCE_TENSOR_NORM2; ++op) {
    choose(op, miopenFloat, false, false);
    CHECK_OK(reduce(a, fill(c, VALUES(NAN)), no_tensor));
    CHECK(holds(c, 2, expected[op]));
  }
}

static void scales_and_types(void) {
  const miopenDataType_t types[][3] = {{miopenFloat, miopenFloat, miopenFloat},
                                       {miopenHalf, miopenHalf, miopenHalf},
                                       {miopenBFloat16, miopenFloat, miopenBFloat16},
                                       {miopenInt8, miopenInt8, miopenInt32},
                                       {miopenDouble, miopenDouble, miopenDouble}};
  for (size_t i = 0; i < sizeof types / sizeof *types; ++i) {
    const Tensor a = fill(make_tensor(types[i][0], SHAPE(2, 2), PACKED), VALUES(100, 96, -3, 1));
    const Tensor c = fill(make_tensor(types[i][2], SHAPE(2, 1), PACKED), VALUES(4, 8));
    choose(MIOPEN_REDUCE_TENSOR_ADD, types[i][1], false, false);
    CHECK_OK(reduce_in(NULL, 0, a, c, no_tensor, -2, 0.5));
    CHECK(holds(c, VALUES(-390, 8)));
    if (a.type != miopenDouble) continue;
    CHECK_OK(reduce_in(NULL, 0, a, c, no_tensor, 1 + 0x1p-40, 0));
    CHECK(holds(c, VALUES(196 + 196 * 0x1p-40, -2 - 0x1p-39)));
  }
  const Tensor a = fill(make_tensor(miopenFloat, SHAPE(3), PACKED), VALUES(1e9, 1, -1e9));
  const Tensor c = make_tensor(miopenFloat, SHAPE(1), PACKED);
  choose(MIOPEN_REDUCE_TENSOR_ADD, miopenDouble, false, false);
  CHECK_OK(reduce(a, c, no_tensor));
  CHECK(holds(c, VALUES(1)));
}

static void nans_and_indices(void) {
  const Tensor a =
      fill(make_tensor(miopenFloat, SHAPE(2, 3, 2), PACKED),
           VALUES(1, NAN, 5, 7, -INFINITY, -INFINITY, 3, 2, 7, 6, -INFINITY, -INFINITY));
  const Tensor c = make_tensor(miopenFloat, SHAPE(1, 3, 1), PACKED);
  const Tensor indices = make_tensor(miopenInt32, SHAPE(3), PACKED);
  choose(MIOPEN_REDUCE_TENSOR_MAX, miopenFloat, false, true);
  CHECK(indices_size(a, c) == 12);
  CHECK_OK(reduce(a, c, indices));
  CHECK(holds(c, VALUES(3, 7, -INFINITY)) && holds(indices, VALUES(2, 1, 0)));
  choose(MIOPEN_REDUCE_TENSOR_MAX, miopenFloat, true, true);
  CHECK_OK(reduce(a, c, indices));
  CHECK(holds(c, VALUES(NAN, 7, -INFINITY)) && holds(indices, VALUES(1, 1, 0)));

  Tensor too_short = indices;
  --too_short.bytes;
  CHECK(reduce(a, c, too_short) == miopenStatusUnknownError);

  choose(MIOPEN_REDUCE_TENSOR_ADD, miopenFloat, false, true);
  CHECK(indices_size(a, c) == 0);
  CHECK_OK(reduce(a, c, no_tensor));
  CHECK(holds(c, VALUES(NAN, 25, -INFINITY)));
}

static void strides_and_high_rank(void) {
  const Tensor a =
      fill(make_tensor(miopenFloat, SHAPE(2, 1, 1, 1, 1, 1, 2, 3), STRIDES(7, 1, 1, 1, 1, 1, 3, 1)),
           VALUES(9, 1, 1, 1, 8, 1, 99, 1, 1, 7, 1, 6, 1));
  const Tensor c =
      make_tensor(miopenFloat, SHAPE(2, 1, 1, 1, 1, 1, 2, 1), STRIDES(1, 1, 1, 1, 1, 1, 3, 1));
  const Tensor indices = make_tensor(miopenInt32, SHAPE(4), PACKED);
  choose(MIOPEN_REDUCE_TENSOR_MAX, miopenFloat, false, true);
  CHECK_OK(reduce(a, c, indices));
  CHECK(holds(c, VALUES(9, 7, 0, 8, 6)) && holds(indices, VALUES(0, 2, 1, 1)));
}

/* Long enough to be split on every back end. */
static void shared_workspace(void) {
  const size_t length = 1 << 22;
  const Tensor a = fill(make_tensor(miopenFloat, SHAPE(length), PACKED), VALUES(1, 0, 3, 0));
  const Tensor c = make_tensor(miopenFloat, SHAPE(1), PACKED);
  const Tensor indices = make_tensor(miopenInt32, SHAPE(1), PACKED);
  choose(MIOPEN_REDUCE_TENSOR_ADD, miopenFloat, true, false);
  const size_t bytes = workspace_size(a, c);
  char* misaligned = (char*)make_tensor(miopenInt8, SHAPE(bytes + 1), PACKED).data + 1;
  CHECK(reduce_in(misaligned, bytes - 1, a, c, no_tensor, 1, 0) == miopenStatusUnknownError);
  CHECK_OK(reduce_in(misaligned, bytes, a, c, no_tensor, 1, 0));
  CHECK(holds(c, VALUES(length)));

  choose(MIOPEN_REDUCE_TENSOR_MAX, miopenFloat, false, true);
  device_begin_capture();
  CHECK_OK(reduce_in(misaligned, bytes, a, c, indices, 1, 0));
  const size_t nodes = device_launch_captured();
  CHECK(!device_is_gpu() || nodes == 1 || nodes == 2);
  CHECK(holds(c, VALUES(3)) && holds(indices, VALUES(2)));

  /* This call has no workspace of the caller's. */
  device_begin_capture();
  CHECK_OK(miopenReduceExtremeForward(handle, a.descriptor, a.data, 0, MIOPEN_REDUCE_EXTREME_ARGMIN,
                                      NULL, NULL, indices.descriptor, indices.data));
  CHECK((device_launch_captured() > 0) == device_is_gpu());
  CHECK(holds(indices, VALUES(1)));
}

static void refusals(void) {
  const Tensor a = make_tensor(miopenFloat, SHAPE(2, 3), PACKED);
  const Tensor c = fill(make_tensor(miopenFloat, SHAPE(2, 1), PACKED), VALUES(5));
  choose(MIOPEN_REDUCE_TENSOR_ADD, miopenFloat, false, false);
  CHECK(query(a.descriptor, describe(miopenFloat, SHAPE(2, 2), PACKED)) == 7);
  CHECK(query(a.descriptor, describe(miopenFloat, SHAPE(2), PACKED)) == 7);
  CHECK(query(describe(miopenFloat8, SHAPE(2, 3), PACKED), c.descriptor) == 7);
  CHECK(query(describe(miopenBFloat8_fnuz, SHAPE(2, 3), PACKED), c.descriptor) == 7);
  CHECK(query(NULL, c.descriptor) == miopenStatusBadParm);
  CHECK(miopenGetReductionIndicesSize(handle, reduction, a.descriptor, c.descriptor, NULL) == 3);
  CHECK(reduce(a, make_tensor(miopenFloat, SHAPE(2, 3), PACKED), no_tensor) == 7);
  CHECK(reduce((Tensor){.descriptor = a.descriptor}, c, no_tensor) == miopenStatusBadParm);
  CHECK(miopenReduceTensor(handle, reduction, NULL, 0, NULL, 0, NULL, a.descriptor, a.data, NULL,
                           c.descriptor, c.data) == miopenStatusBadParm);
  choose(8, miopenFloat, false, false);
  CHECK(reduce(a, c, no_tensor) == miopenStatusUnknownError);
  CHECK(holds(c, VALUES(5)));
}

static void sizes_beyond_int(bool preloaded) {
  const size_t wraps = (size_t)1 << 32;
  const miopenStatus_t expected = preloaded ? miopenStatusBadParm : miopenStatusSuccess;
  miopenTensorDescriptor_t c = describe(miopenFloat, SHAPE(1, 1), PACKED);
  choose(MIOPEN_REDUCE_TENSOR_ADD, miopenFloat, false, false);
  CHECK(query(describe(miopenFloat, SHAPE(1, wraps + 5), PACKED), c) == expected);
  CHECK(query(describe(miopenFloat, SHAPE(1, wraps + 1), PACKED), c) == expected);
  CHECK(query(describe(miopenFloat, SHAPE(2, 2), STRIDES(wraps + 2, 1)), c) == expected);
  CHECK(query(describe(miopenFloat, SHAPE(2, 2), STRIDES(wraps / 2, 1)), c) == expected);
  /* The stride of an axis of length 1 means nothing. */
  CHECK_OK(query(describe(miopenFloat, SHAPE(1, 2), STRIDES(wraps, 1)), c));
}

static miopenStatus_t find_extreme(Tensor x, int dim, int op, Tensor y, Tensor indices) {
  return miopenReduceExtremeForward(handle, x.descriptor, x.data, dim, op, y.descriptor, y.data,
                                    indices.descriptor, indices.data);
}

static void extremes(void) {
  const Tensor x = fill(make_tensor(miopenFloat, SHAPE(2, 4), STRIDES(5, 1)),
                        VALUES(NAN, 3, 1, 3, 99, 2, 2, NAN, 4));
  const Tensor y = make_tensor(miopenFloat, SHAPE(2), STRIDES(2));
  const Tensor indices = make_tensor(miopenInt32, SHAPE(2), PACKED);
  CHECK_OK(find_extreme(x, 1, MIOPEN_REDUCE_EXTREME_ARGMIN, no_tensor, indices));
  CHECK(holds(indices, VALUES(2, 0)));
  CHECK_OK(find_extreme(x, 1, MIOPEN_REDUCE_EXTREME_ARGMAX, no_tensor, indices));
  CHECK(holds(indices, VALUES(1, 3)));
  CHECK_OK(find_extreme(x, 1, MIOPEN_REDUCE_EXTREME_MIN, y, indices));
  CHECK(holds(y, VALUES(1, 0, 2)) && holds(indices, VALUES(2, 0)));
  CHECK_OK(find_extreme(x, 1, MIOPEN_REDUCE_EXTREME_MAX, y, indices));
  CHECK(holds(y, VALUES(3, 0, 4)) && holds(indices, VALUES(1, 3)));

  for (int dim = -1; dim <= 2; ++dim) {
    if (dim != 1) CHECK(find_extreme(x, dim, MIOPEN_REDUCE_EXTREME_MAX, y, indices) == 3);
  }
  CHECK(find_extreme(x, 1, 5, y, indices) == miopenStatusBadParm);
  CHECK(find_extreme(x, 1, MIOPEN_REDUCE_EXTREME_MAX, no_tensor, indices) == miopenStatusBadParm);
}

static miopenStatus_t calculate(Tensor x, int dim, int op, int nan, Tensor y) {
  size_t bytes = 0;
  const miopenStatus_t status =
      miopenGetReduceCalculationWorkspaceSize(handle, x.descriptor, dim, op, y.descriptor, &bytes);
  if (status != miopenStatusSuccess) return status;
  void* workspace = make_tensor(miopenInt8, SHAPE(bytes + 1), PACKED).data;
  return miopenReduceCalculationForward(handle, nan, workspace, bytes, x.descriptor, x.data, dim,
                                        op, y.descriptor, y.data);
}

static void calculations(void) {
  const int keep_nan = MIOPEN_REDUCE_CALCULATION_NOT_PROPAGATE_NAN;
  const int skip_nan = MIOPEN_REDUCE_CALCULATION_PROPAGATE_NAN;
  const Tensor x = fill(make_tensor(miopenFloat, SHAPE(2, 3), PACKED), VALUES(2, 3, 4, 5, NAN, 6));
  const Tensor y = make_tensor(miopenFloat, SHAPE(2), PACKED);
  CHECK_OK(calculate(x, 1, MIOPEN_REDUCE_CALCULATION_SUM, keep_nan, y));
  CHECK(holds(y, VALUES(9, NAN)));
  CHECK_OK(calculate(x, 1, MIOPEN_REDUCE_CALCULATION_SUM, skip_nan, y));
  CHECK(holds(y, VALUES(9, 11)));
  CHECK_OK(calculate(x, 1, MIOPEN_REDUCE_CALCULATION_PROD, keep_nan, y));
  CHECK(holds(y, VALUES(24, NAN)));
  CHECK(calculate(x, 0, MIOPEN_REDUCE_CALCULATION_SUM, keep_nan, y) == miopenStatusBadParm);
  CHECK(calculate(x, 1, 0, keep_nan, y) == miopenStatusBadParm);

  const Tensor tall = fill(make_tensor(miopenFloat, SHAPE(100000, 2), PACKED), VALUES(1, 2));
  CHECK_OK(calculate(tall, 0, MIOPEN_REDUCE_CALCULATION_SUM, keep_nan, y));
  CHECK(holds(y, VALUES(100000, 200000)));
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  device_open(argv[1]);
  if (miopenCreate(&handle) != miopenStatusSuccess) return 1;
  CHECK_OK(miopenSetStream(handle, device_stream()));
  CHECK_OK(miopenCreateReduceTensorDescriptor(&reduction));
  every_operation();
  scales_and_types();
  nans_and_indices();
  strides_and_high_rank();
  shared_workspace();
  refusals();
  sizes_beyond_int(argc > 2);
  extremes();
  calculations();
  CHECK_OK(miopenDestroyReduceTensorDescriptor(reduction));
  CHECK_OK(miopenDestroy(handle));
  return finish_checks();
}
