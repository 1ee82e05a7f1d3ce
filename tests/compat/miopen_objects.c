/* Usage: miopen_objects BACKEND
 * Checks the handles and descriptors of libdynreduce_miopen.so. */
#include <string.h>

#include "miopen_checks.h"

/* Programs test for this macro before they use AMAX, AVG, NORM1 or NORM2. */
_Static_assert(MIOPEN_API_VERSION_REDUCE_TENSOR == 1, "as in MIOpen");
_Static_assert(miopenFloat8_fnuz == 7 && miopenBFloat8_fnuz == 8, "as in MIOpen");

#define INTS(...) ((int[]){__VA_ARGS__})

static bool has_shape(miopenTensorDescriptor_t tensor, int rank, const int* lengths,
                      const int* strides) {
  int actual_rank = 0;
  int actual[2][4];
  CHECK_OK(miopenGetTensorDescriptorSize(tensor, &actual_rank));
  CHECK_OK(miopenGetTensorDescriptor(tensor, NULL, actual[0], actual[1]));
  return actual_rank == rank && memcmp(actual[0], lengths, rank * sizeof(int)) == 0 &&
         memcmp(actual[1], strides, rank * sizeof(int)) == 0;
}

static void tensor_descriptors(void) {
  miopenTensorDescriptor_t tensor = describe(miopenFloat, SHAPE(1), PACKED);
  CHECK_OK(miopenSet4dTensorDescriptor(tensor, miopenFloat, 2, 3, 4, 5));
  CHECK(has_shape(tensor, 4, INTS(2, 3, 4, 5), INTS(60, 20, 5, 1)));
  CHECK_OK(miopenSet4dTensorDescriptorEx(tensor, miopenFloat, 2, 3, 4, 5, 60, 1, 15, 3));
  CHECK(has_shape(tensor, 4, INTS(2, 3, 4, 5), INTS(60, 1, 15, 3)));
  CHECK_OK(miopenSetTensorDescriptor(tensor, miopenHalf, 2, INTS(2, 3), INTS(10, 2)));

  const size_t huge = (size_t)1 << 40;
  CHECK(miopenSetTensorDescriptor(tensor, miopenFloat, 0, INTS(1), NULL) == 2);
  CHECK(miopenSetTensorDescriptor(tensor, miopenFloat, 1, NULL, NULL) == 2);
  CHECK(miopenSetTensorDescriptor(tensor, miopenFloat, 1, INTS(0), NULL) == 3);
  CHECK(miopenSetTensorDescriptor(tensor, miopenFloat, 1, INTS(2), INTS(-1)) == 3);
  CHECK(miopenSetTensorDescriptor(NULL, miopenFloat, 1, INTS(2), NULL) == 3);
  CHECK(miopenSetTensorDescriptor(tensor, 99, 1, INTS(2), NULL) == miopenStatusNotImplemented);
  CHECK(miopenSetTensorDescriptorV2(tensor, miopenInt8, SHAPE(1, huge, huge), NULL) == 3);
  CHECK(miopenCreateTensorDescriptor(NULL) == miopenStatusBadParm);

  /* The refused calls have changed nothing. */
  miopenDataType_t type = miopenFloat;
  size_t bytes = 0;
  CHECK(has_shape(tensor, 2, INTS(2, 3), INTS(10, 2)));
  CHECK_OK(miopenGetTensorDescriptor(tensor, &type, NULL, NULL));
  CHECK_OK(miopenGetTensorNumBytes(tensor, &bytes));
  CHECK(type == miopenHalf && bytes == 30);

  CHECK(miopenGetTensorDescriptor(describe(type, SHAPE(huge), PACKED), NULL, INTS(0), NULL) == 3);
}

static void reduction_descriptors(void) {
  miopenReduceTensorDescriptor_t reduction = NULL;
  CHECK_OK(miopenCreateReduceTensorDescriptor(&reduction));
  CHECK_OK(miopenSetReduceTensorDescriptor(reduction, MIOPEN_REDUCE_TENSOR_AVG, miopenDouble,
                                           MIOPEN_PROPAGATE_NAN, MIOPEN_REDUCE_TENSOR_NO_INDICES,
                                           MIOPEN_8BIT_INDICES));
  CHECK(miopenSetReduceTensorDescriptor(reduction, MIOPEN_REDUCE_TENSOR_MAX, miopenFloat,
                                        MIOPEN_PROPAGATE_NAN,
                                        MIOPEN_REDUCE_TENSOR_FLATTENED_INDICES,
                                        MIOPEN_64BIT_INDICES) == miopenStatusUnknownError);
  miopenReduceTensorOp_t op;
  miopenDataType_t type;
  miopenNanPropagation_t nan;
  miopenReduceTensorIndices_t indices;
  miopenIndicesType_t indices_type;
  CHECK_OK(miopenGetReduceTensorDescriptor(reduction, &op, &type, &nan, &indices, &indices_type));
  CHECK(op == 5 && type == 6 && nan == 1 && indices == 0 && indices_type == 3);
  CHECK_OK(miopenDestroyReduceTensorDescriptor(reduction));
}

static float kernel_time_of_sum(miopenHandle_t handle) {
  const Tensor x = fill(make_tensor(miopenFloat, SHAPE(2, 3), PACKED), VALUES(1, 2));
  const Tensor y = make_tensor(miopenFloat, SHAPE(2), PACKED);
  CHECK_OK(miopenReduceCalculationForward(handle, MIOPEN_REDUCE_CALCULATION_NOT_PROPAGATE_NAN, NULL,
                                          0, x.descriptor, x.data, 1, MIOPEN_REDUCE_CALCULATION_SUM,
                                          y.descriptor, y.data));
  CHECK(holds(y, VALUES(4, 5)));
  float milliseconds = -1;
  CHECK_OK(miopenGetKernelTime(handle, &milliseconds));
  return milliseconds;
}

static void handles(void) {
  miopenHandle_t handle = NULL;
  miopenAcceleratorQueue_t stream = NULL;
  CHECK_OK(miopenCreateWithStream(&handle, device_stream()));
  CHECK_OK(miopenGetStream(handle, &stream));
  CHECK(stream == device_stream());
  CHECK(kernel_time_of_sum(handle) == 0);
  CHECK_OK(miopenEnableProfiling(handle, true));
  CHECK(kernel_time_of_sum(handle) > 0);
  CHECK_OK(miopenDestroy(handle));

  CHECK(miopenCreate(NULL) == miopenStatusBadParm);
  CHECK(miopenSetStream(NULL, stream) == miopenStatusBadParm);
  CHECK(strcmp(miopenGetErrorString(miopenStatusBadParm), "miopenStatusBadParm") == 0);
  CHECK(strcmp(miopenGetErrorString(99), "an unknown status") == 0);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  device_open(argv[1]);
  tensor_descriptors();
  reduction_descriptors();
  handles();
  return finish_checks();
}
