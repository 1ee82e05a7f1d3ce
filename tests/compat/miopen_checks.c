#include "miopen_checks.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_TENSORS 256

static Tensor tensors[MOST_TENSORS];
static int tensor_count;
static int checks;
static int failures;

void check(bool passed, const char* text, const char* file, int line) {
  ++checks;
  if (passed) return;
  ++failures;
  printf("%s:%d: failed: %s\n", file, line, text);
}

miopenTensorDescriptor_t describe(miopenDataType_t type, size_t rank, const size_t* lengths,
                                  const size_t* strides) {
  if (tensor_count == MOST_TENSORS) abort();
  Tensor* tensor = &tensors[tensor_count++];
  tensor->type = type;
  CHECK_OK(miopenCreateTensorDescriptor(&tensor->descriptor));
  CHECK_OK(miopenSetTensorDescriptorV2(tensor->descriptor, type, (int)rank, lengths, strides));
  return tensor->descriptor;
}

Tensor make_tensor(miopenDataType_t type, size_t rank, const size_t* lengths,
                   const size_t* strides) {
  describe(type, rank, lengths, strides);
  Tensor* tensor = &tensors[tensor_count - 1];
  CHECK_OK(miopenGetTensorNumBytes(tensor->descriptor, &tensor->bytes));
  tensor->data = device_allocate(tensor->bytes);
  return fill(*tensor, VALUES(0));
}

/* Gives the element's size. The value must be exact in a 16-bit type, and for Half 0 or normal. */
static size_t encode(miopenDataType_t type, double value, void* element) {
  const float single = (float)value;
  uint32_t bits = 0;
  memcpy(&bits, &single, sizeof bits);
  switch (type) {
    case miopenDouble:
      *(double*)element = value;
      return 8;
    case miopenInt32:
      *(int32_t*)element = (int32_t)value;
      return 4;
    case miopenInt8:
      *(int8_t*)element = (int8_t)value;
      return 1;
    case miopenBFloat16:
      *(uint16_t*)element = bits >> 16;
      return 2;
    case miopenHalf:
      *(uint16_t*)element =
          value == 0 ? 0 : (bits >> 16 & 0x8000) | (((bits & 0x7fffffff) >> 13) - (112 << 10));
      return 2;
    default:
      *(float*)element = single;
      return 4;
  }
}

static char* encoded(Tensor tensor, size_t count, const double* values) {
  char* bytes = malloc(tensor.bytes);
  for (size_t i = 0, at = 0; at < tensor.bytes; ++i) {
    at += encode(tensor.type, values[i % count], bytes + at);
  }
  return bytes;
}

Tensor fill(Tensor tensor, size_t count, const double* values) {
  char* bytes = encoded(tensor, count, values);
  device_copy(tensor.data, bytes, tensor.bytes);
  free(bytes);
  return tensor;
}

bool holds(Tensor tensor, size_t count, const double* values) {
  char* expected = encoded(tensor, count, values);
  float* actual = malloc(tensor.bytes);
  device_copy(actual, tensor.data, tensor.bytes);
  for (size_t i = 0; tensor.type == miopenFloat && i < tensor.bytes / sizeof(float); ++i) {
    if (isnan(actual[i])) actual[i] = NAN;
  }
  const bool same = memcmp(actual, expected, tensor.bytes) == 0;
  free(actual);
  free(expected);
  return same;
}

int finish_checks(void) {
  for (int i = 0; i < tensor_count; ++i) {
    CHECK_OK(miopenDestroyTensorDescriptor(tensors[i].descriptor));
    device_free(tensors[i].data);
  }
  printf("%d checks, %d failed\n", checks, failures);
  return failures != 0;
}
