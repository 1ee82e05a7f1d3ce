/* What the two MIOpen programs share. They know only MIOpen's API. */
#pragma once

#include <miopen/miopen.h>

#include "device.h"

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define CHECK_OK(call) CHECK((call) == miopenStatusSuccess)

/* A list and its length, as two arguments. */
#define LIST(type, ...) \
  sizeof((type[]){__VA_ARGS__}) / sizeof(type), (type[]) { __VA_ARGS__ }
#define SHAPE(...) LIST(size_t, __VA_ARGS__)
#define VALUES(...) LIST(double, __VA_ARGS__)
#define STRIDES(...) ((size_t[]){__VA_ARGS__})
#define PACKED NULL

void check(bool passed, const char* text, const char* file, int line);

typedef struct {
  miopenTensorDescriptor_t descriptor;
  miopenDataType_t type;
  size_t bytes;
  void* data;
} Tensor;

/* Both last until finish_checks. A tensor starts as zeros. */
miopenTensorDescriptor_t describe(miopenDataType_t type, size_t rank, const size_t* lengths,
                                  const size_t* strides);
Tensor make_tensor(miopenDataType_t type, size_t rank, const size_t* lengths,
                   const size_t* strides);

/* These take the memory in order, gaps included. `fill` repeats the values to its end. */
Tensor fill(Tensor tensor, size_t count, const double* values);
bool holds(Tensor tensor, size_t count, const double* values);

/* Prints a summary, and gives the program's exit status. */
int finish_checks(void);
