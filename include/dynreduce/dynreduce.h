/* The whole C API of dynreduce, for C99 and later. docs/c.md is its reference.
 *
 * A struct starts with its own size, and zero is the default of every other member:
 *
 *     dynreduce_operation sum = {.struct_size = sizeof sum, .op = DYNREDUCE_OP_SUM};
 *
 * Structs grow at their ends only, and never hold padding, so a compiled caller keeps working with
 * later releases. No call keeps a pointer to a struct or to an array that one names. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "dynreduce/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming): C has no namespaces. */

#define DYNREDUCE_MAX_RANK 32
#define DYNREDUCE_MAX_OPERATIONS 8
#define DYNREDUCE_MAX_OPERANDS 4
#define DYNREDUCE_MAX_PARAMETERS 6
#define DYNREDUCE_MAX_STATE_BYTES 64
#define DYNREDUCE_WORKSPACE_ALIGNMENT 16
#define DYNREDUCE_STATES_ALIGNMENT 8

/* As a problem's axis_count. */
#define DYNREDUCE_ALL_AXES (-1)

/* As the size of a buffer whose size is not known. */
#define DYNREDUCE_UNCHECKED SIZE_MAX

/* After any but the first, dynreduce_last_error names the cause. Later releases may add codes. */
typedef int32_t dynreduce_status;
enum {
  DYNREDUCE_SUCCESS = 0,
  DYNREDUCE_INVALID_ARGUMENT = 1, /* The problem, a buffer or a setting is not allowed. */
  DYNREDUCE_UNAVAILABLE = 2,      /* A back end's libraries, device or compiler are missing. */
  DYNREDUCE_OUT_OF_MEMORY = 3,    /* On the device or on the host. */
  DYNREDUCE_COMPILE_FAILED = 4,   /* The message holds the kernel compiler's log. */
  DYNREDUCE_DEVICE_FAILED = 5,    /* The device's runtime reported an error. */
  DYNREDUCE_INTERNAL_ERROR = 6
};

/* The 8-bit floats serve as inputs, and as outputs of a transform. They are OCP's formats, and
 * MI300's that end in FNUZ. */
typedef int32_t dynreduce_type;
enum {
  DYNREDUCE_TYPE_DEFAULT = 0,
  DYNREDUCE_TYPE_F16 = 1,
  DYNREDUCE_TYPE_BF16 = 2,
  DYNREDUCE_TYPE_F32 = 3,
  DYNREDUCE_TYPE_F64 = 4,
  DYNREDUCE_TYPE_F8E4M3 = 5,
  DYNREDUCE_TYPE_F8E5M2 = 6,
  DYNREDUCE_TYPE_I8 = 7,
  DYNREDUCE_TYPE_I16 = 8,
  DYNREDUCE_TYPE_I32 = 9,
  DYNREDUCE_TYPE_I64 = 10,
  DYNREDUCE_TYPE_U8 = 11,
  DYNREDUCE_TYPE_U16 = 12,
  DYNREDUCE_TYPE_U32 = 13,
  DYNREDUCE_TYPE_U64 = 14,
  DYNREDUCE_TYPE_BOOL = 15,
  DYNREDUCE_TYPE_F8E4M3FNUZ = 16,
  DYNREDUCE_TYPE_F8E5M2FNUZ = 17
};

/* Values 0 to 8 are the codes of MIOpen and cuDNN. */
typedef int32_t dynreduce_op;
enum {
  DYNREDUCE_OP_SUM = 0,
  DYNREDUCE_OP_PROD = 1,
  DYNREDUCE_OP_MIN = 2,
  DYNREDUCE_OP_MAX = 3,
  DYNREDUCE_OP_ABSMAX = 4,
  DYNREDUCE_OP_MEAN = 5,
  DYNREDUCE_OP_NORM1 = 6,
  DYNREDUCE_OP_NORM2 = 7,
  DYNREDUCE_OP_PROD_NONZERO = 8,
  DYNREDUCE_OP_ARGMIN = 9,
  DYNREDUCE_OP_ARGMAX = 10,
  DYNREDUCE_OP_SUMSQ = 11,
  DYNREDUCE_OP_LOGSUM = 12,
  DYNREDUCE_OP_LOGSUMEXP = 13,
  DYNREDUCE_OP_VAR = 14,
  DYNREDUCE_OP_STD = 15,
  DYNREDUCE_OP_ALL = 16,
  DYNREDUCE_OP_ANY = 17,
  DYNREDUCE_OP_COUNT_NONZERO = 18,
  DYNREDUCE_OP_COUNT = 19,
  DYNREDUCE_OP_RMS = 20
};

/* What a transform computes. */
typedef int32_t dynreduce_function;
enum {
  DYNREDUCE_FUNCTION_EXPRESSION = 0,
  DYNREDUCE_FUNCTION_SOFTMAX = 1,
  DYNREDUCE_FUNCTION_LOG_SOFTMAX = 2,
  DYNREDUCE_FUNCTION_RMS_NORM = 3,
  DYNREDUCE_FUNCTION_LAYER_NORM = 4,
  DYNREDUCE_FUNCTION_QUANTIZE = 5,
  DYNREDUCE_FUNCTION_CROSS_ENTROPY = 6,
  /* The input of these is the gradient of the forward function's result. */
  DYNREDUCE_FUNCTION_SOFTMAX_BACKWARD = 7,
  DYNREDUCE_FUNCTION_LOG_SOFTMAX_BACKWARD = 8,
  DYNREDUCE_FUNCTION_RMS_NORM_BACKWARD = 9,
  DYNREDUCE_FUNCTION_LAYER_NORM_BACKWARD = 10
};

/* Whether a NaN makes the result NaN or is left out. */
typedef int32_t dynreduce_nan;
enum { DYNREDUCE_NAN_PROPAGATE = 0, DYNREDUCE_NAN_OMIT = 1 };

/* Which index is returned among equal extremes. */
typedef int32_t dynreduce_ties;
enum { DYNREDUCE_TIES_FIRST = 0, DYNREDUCE_TIES_LAST = 1 };

/* What an operand is for: a further input that a user's text may name; a mask of bool that is true
 * for the elements to take; weights for sum, mean, var and std; the second array of a dot product,
 * for sum; or a mask that is true for the elements to leave out. */
typedef int32_t dynreduce_role;
enum {
  DYNREDUCE_ROLE_INPUT = 0,
  DYNREDUCE_ROLE_WHERE = 1,
  DYNREDUCE_ROLE_WEIGHTS = 2,
  DYNREDUCE_ROLE_FACTOR = 3,
  DYNREDUCE_ROLE_UNLESS = 4
};

/* The default is the first of the others that has a device. */
typedef int32_t dynreduce_backend;
enum {
  DYNREDUCE_BACKEND_DEFAULT = 0,
  DYNREDUCE_BACKEND_HIP = 1,
  DYNREDUCE_BACKEND_CUDA = 2,
  DYNREDUCE_BACKEND_CPU = 3
};

typedef struct dynreduce_engine_options {
  size_t struct_size;
  dynreduce_backend backend;
  int32_t device;
} dynreduce_engine_options;

/* One result to compute. */
typedef struct dynreduce_operation {
  size_t struct_size;
  dynreduce_op op;
  /* The default depends on the operation and the input's type. */
  dynreduce_type output_type;
  /* A wider accumulator than the default. A narrower one is raised to the default. */
  dynreduce_type accumulator;
  /* For min, max and absmax: if not 0, also return where the extreme is. */
  int32_t indices;
  /* I64, the default, or I32. It is also the default output type of argmin and argmax. */
  dynreduce_type index_type;
  int32_t reserved;
  /* For var and std: the divisor is n - correction. */
  double correction;
  /* The rest is for user-defined operations, which docs/user-operations.md describes.
   * Their text is compiled and run as C++, so it must be trusted. */
  /* Applied to each element `x` before `op`, such as "x > t". */
  const char* expression;
  /* In place of `op`: text that defines `struct Reduction`. */
  const char* definition;
  /* The names of the text's scalar parameters. Each run gives their values, in its output. */
  const char* const* parameters;
  int32_t parameter_count;
  /* What the expression's value, or the definition's result, is converted to. */
  dynreduce_type value_type;
  /* At least the size of the definition's State. 0 stands for the size of `x`. */
  size_t state_bytes;
  /* Further parameters, for a text whose `x` is an integer. They have its type. */
  const char* const* whole_parameters;
  int32_t whole_parameter_count;

  /* Not 0: an integer output is rounded to nearest even, where the usual rule truncates. */
  int32_t round_to_nearest;
} dynreduce_operation;

/* A further array that is read beside the input. They all broadcast against each other, as in
 * NumPy. */
typedef struct dynreduce_operand {
  size_t struct_size;
  dynreduce_role role;
  dynreduce_type type;
  size_t rank;
  const int64_t* lengths;
  /* NULL means packed. */
  const int64_t* strides;
  /* Only for DYNREDUCE_ROLE_INPUT. */
  const char* name;
} dynreduce_operand;

/* Reduces, and then maps each element with what its reduction gave (docs/transforms.md). A run's
 * first output gets the result, which may be the input itself. Any further ones get the function's
 * statistics, which have the lengths of the kept axes; one with NULL values is passed over.
 * The functions know the operands "weight", "bias" and "target" by those names. */
typedef struct dynreduce_transform {
  size_t struct_size;
  dynreduce_function function;
  /* By default the input's type. For quantize there is no default. */
  dynreduce_type output_type;
  /* Of the result, one for each axis. NULL means packed. */
  const int64_t* strides;
  /* NULL means 1e-6 for rms_norm, and 1e-5 for layer_norm. */
  const double* eps;
  /* For cross_entropy: the target that gives a loss of 0. NULL means -100. */
  const int64_t* ignore_index;
  /* The rest is for DYNREDUCE_FUNCTION_EXPRESSION, whose statistics are the problem's operations.
   * The other functions have their own, so the problem lists none. */
  /* It may use `x`, the results, the inputs and the parameters. It must be trusted. */
  const char* expression;
  /* A name for each of the problem's operations. */
  const char* const* results;
  /* As in an operation. Each run gives their values, in its first output. */
  const char* const* parameters;
  const char* const* whole_parameters;
  int32_t parameter_count;
  int32_t whole_parameter_count;
  /* For a norm's backward function: the lengths of the weight and of the bias whose gradients are
   * wanted, one for each axis of the input, or else NULL. Each takes the next output, and is
   * packed. */
  const int64_t* weight_gradient;
  const int64_t* bias_gradient;
  /* Theirs. By default the weight's, or without one that of the arithmetic. */
  dynreduce_type gradient_type;
  /* Must be 0. */
  int32_t reserved;
} dynreduce_transform;

/* An array of positions along an axis, on the engine's device. */
typedef struct dynreduce_positions {
  size_t struct_size;
  /* I64, the default, or I32. */
  dynreduce_type type;
  /* Must be 0. */
  int32_t reserved;
  int64_t length;
  /* NULL means 1. */
  const int64_t* stride;
} dynreduce_positions;

/* Cuts the one reduced axis into segments, or reads it through a list of positions, or both
 * (docs/segments.md). A run's arrays end with the offsets and then `take`. */
typedef struct dynreduce_segments {
  size_t struct_size;
  /* NULL, or one more than there are segments, and never falling. The outputs keep the reduced
   * axis, and their entry i reduces the positions from offsets[i] up to offsets[i + 1]. */
  const dynreduce_positions* offsets;
  /* NULL, or positions by which the input is read as if it had been gathered. Offsets and indices
   * count in them, and operands broadcast against the gathered shape. */
  const dynreduce_positions* take;
  /* At most one of these: the value of a segment that has no element, or none that the mask
   * leaves, in place of the result for n = 0. */
  const double* empty;
  const int64_t* whole_empty;
  /* If 0, a run refuses bad offsets and positions, for which a GPU waits once. Otherwise, and while
   * the stream is captured, they are clamped, and no access leaves the buffers. */
  int32_t unchecked;
  /* Must be 0. */
  int32_t reserved;
} dynreduce_segments;

/* One tensor of a list. */
typedef struct dynreduce_tensor {
  size_t struct_size;
  /* By default the problem's. Where that is F32 or F64, it may be any narrower float. */
  dynreduce_type type;
  int32_t rank;
  const int64_t* lengths;
  /* NULL means packed. */
  const int64_t* strides;
} dynreduce_tensor;

/* Tensors that are reduced as if all were flattened in row-major order and joined. They stand in
 * place of the input, so the problem has rank 0 and no operands. They are a run's arrays. */
typedef struct dynreduce_list {
  size_t struct_size;
  const dynreduce_tensor* tensors;
  size_t tensor_count;
  /* If not 0, the outputs have one axis, with an entry for each tensor. */
  int32_t each;
  /* Must be 0. */
  int32_t reserved;
  /* At most one of these: the value of an output with no element. */
  const double* empty;
  const int64_t* whole_empty;
} dynreduce_list;

/* The memory of the input, of an operand, of positions, or of a list's tensor. */
typedef struct dynreduce_array {
  const void* data;
  size_t bytes;
} dynreduce_array;

/* A reduction of one tensor. Strides count elements, and NULL means packed in row-major order. */
typedef struct dynreduce_problem {
  size_t struct_size;
  dynreduce_type type;
  int32_t rank;
  const int64_t* lengths;
  /* They may be zero, negative or overlapping. */
  const int64_t* strides;
  /* In the order in which indices number the reduced elements. Negative ones count from the end. */
  const int32_t* axes;
  /* DYNREDUCE_ALL_AXES needs no list. With 0, each element is a reduction of one. */
  int32_t axis_count;
  int32_t operation_count;
  /* All are served by one read of the input. */
  const dynreduce_operation* operations;
  dynreduce_nan nan;
  dynreduce_ties ties;
  /* If not 0, the bits of a result depend on the reduced values alone. */
  int32_t reproducible;
  /* If not 0, lengths and strides are compiled in, at the price of a compile per shape. */
  int32_t static_geometry;
  /* One for each kept axis, shared by the values of all operations. */
  const int64_t* output_strides;
  /* Likewise for the indices that min, max and absmax return on request. */
  const int64_t* index_strides;
  /* With these, `axes` counts in the shape to which all the arrays broadcast. */
  const dynreduce_operand* operands;
  size_t operand_count;
  /* NULL for a plain reduction. */
  const dynreduce_transform* transform;
  /* Likewise. */
  const dynreduce_segments* segments;
  const dynreduce_list* list;
} dynreduce_problem;

/* Where one operation writes: values = alpha * result + beta * values.
 * A tensor's pointer names the element whose indices are all zero. Its size in bytes is checked
 * against the distance from its lowest byte to its highest. */
typedef struct dynreduce_output {
  size_t struct_size;
  void* values;
  size_t values_bytes;
  /* Only for an operation that asks for indices. */
  void* indices;
  size_t indices_bytes;
  /* In host memory. NULL means 1 for alpha and 0 for beta. With beta 0 no value is read. */
  const double* alpha;
  const double* beta;
  /* In host memory: a value for each of the operation's parameters. */
  const double* parameters;
  size_t parameter_count;
  /* Likewise for its whole parameters. Where these are u64, the same bits count as unsigned. */
  const int64_t* whole_parameters;
  size_t whole_parameter_count;
} dynreduce_output;

/* Where a problem's input lies in a larger tensor. It may be cut along any axes, and be empty.
 * With operands, both lists are of the shape to which all the arrays broadcast, so their length is
 * the highest rank among these. */
typedef struct dynreduce_shard {
  size_t struct_size;
  /* The whole tensor's, one for each axis. NULL means those of the input. */
  const int64_t* whole_lengths;
  /* Where the input starts along each axis. NULL means 0 for all. */
  const int64_t* offsets;
  /* Added to every index: for a tensor that follows others, how many elements those reduce. */
  int64_t first_index;
} dynreduce_shard;

/* One device and the kernels loaded on it. Threads may share it. */
typedef struct dynreduce_engine dynreduce_engine;

/* A problem with its kernels loaded. Threads may share it, and it may outlive its engine. */
typedef struct dynreduce_plan dynreduce_plan;

/* Likewise for the three steps of a sharded reduction. */
typedef struct dynreduce_shard_plan dynreduce_shard_plan;

/* NOLINTEND(readability-identifier-naming) */

/* The library's release, such as "0.1.0". */
DYNREDUCE_API const char* dynreduce_version(void);

/* Why this thread's latest failed call failed, or "". It is valid until the next one fails. */
DYNREDUCE_API const char* dynreduce_last_error(void);

/* `options` may be NULL. After a failure, *engine is NULL. */
DYNREDUCE_API dynreduce_status dynreduce_engine_create(const dynreduce_engine_options* options,
                                                       dynreduce_engine** engine);
DYNREDUCE_API void dynreduce_engine_destroy(dynreduce_engine* engine);
DYNREDUCE_API dynreduce_status dynreduce_engine_backend(const dynreduce_engine* engine,
                                                        dynreduce_backend* backend);

/* Prepares and runs in one call, with a workspace from a stream-ordered pool. `stream` is a
 * hipStream_t or a cudaStream_t. The CPU ignores it, and has finished when the call returns. */
DYNREDUCE_API dynreduce_status dynreduce_reduce(const dynreduce_engine* engine,
                                                const dynreduce_problem* problem, const void* input,
                                                size_t input_bytes, const dynreduce_output* outputs,
                                                int32_t output_count, void* stream);

/* Likewise for a problem with operands. `arrays` has the input, each operand, and then any
 * offsets and `take`. For a list, it has each tensor. */
DYNREDUCE_API dynreduce_status dynreduce_reduce_with(
    const dynreduce_engine* engine, const dynreduce_problem* problem, const dynreduce_array* arrays,
    size_t array_count, const dynreduce_output* outputs, int32_t output_count, void* stream);

/* Compiles, on all cores, every kernel that the problems can need at any shape, and stores them for
 * later processes too. A rank of 0 will do. `progress` may be NULL; only the calling thread calls
 * it, with the number of kernels that are ready. */
typedef void (*dynreduce_warm_progress)(size_t ready, size_t total, void* context);
DYNREDUCE_API dynreduce_status dynreduce_warm(const dynreduce_engine* engine,
                                              const dynreduce_problem* problems,
                                              size_t problem_count,
                                              dynreduce_warm_progress progress, void* context);

/* Checks and plans the problem. It compiles only kernels that no earlier shape has needed.
 * After a failure, *plan is NULL. */
DYNREDUCE_API dynreduce_status dynreduce_plan_create(const dynreduce_engine* engine,
                                                     const dynreduce_problem* problem,
                                                     dynreduce_plan** plan);
DYNREDUCE_API void dynreduce_plan_destroy(dynreduce_plan* plan);

/* Often 0. The workspace needs no zeroing, and serves one run at a time. */
DYNREDUCE_API dynreduce_status dynreduce_plan_workspace_bytes(const dynreduce_plan* plan,
                                                              size_t* bytes);

/* Queues the reduction, with one output for each operation. On a GPU it allocates nothing, takes no
 * lock and never synchronises, so it can be captured in a graph. */
DYNREDUCE_API dynreduce_status dynreduce_plan_run(const dynreduce_plan* plan, const void* input,
                                                  size_t input_bytes,
                                                  const dynreduce_output* outputs,
                                                  int32_t output_count, void* workspace,
                                                  size_t workspace_bytes, void* stream);

/* Likewise with operands, as for dynreduce_reduce_with. */
DYNREDUCE_API dynreduce_status dynreduce_plan_run_with(const dynreduce_plan* plan,
                                                       const dynreduce_array* arrays,
                                                       size_t array_count,
                                                       const dynreduce_output* outputs,
                                                       int32_t output_count, void* workspace,
                                                       size_t workspace_bytes, void* stream);

/* Reducing a tensor piece by piece, which docs/states.md describes. States are plain bytes in the
 * device's memory, and the same on every back end.
 *
 * The problem's lengths and strides are the shard's, and its outputs are those of the whole.
 * `shard` may be NULL. After a failure, *plan is NULL. */
DYNREDUCE_API dynreduce_status dynreduce_shard_plan_create(const dynreduce_engine* engine,
                                                           const dynreduce_problem* problem,
                                                           const dynreduce_shard* shard,
                                                           dynreduce_shard_plan** plan);
DYNREDUCE_API void dynreduce_shard_plan_destroy(dynreduce_shard_plan* plan);

/* The same for all plans whose states can be merged. */
DYNREDUCE_API dynreduce_status dynreduce_shard_plan_states_bytes(const dynreduce_shard_plan* plan,
                                                                 size_t* bytes);
DYNREDUCE_API dynreduce_status
dynreduce_shard_plan_workspace_bytes(const dynreduce_shard_plan* plan, size_t* bytes);

/* Queues the reduction of the shard, which overwrites all of `states`. With a NULL workspace it
 * takes one from a stream-ordered pool. `parameters` is in host memory, and has the values for all
 * user-defined operations, one operation's after another's. */
DYNREDUCE_API dynreduce_status dynreduce_shard_plan_reduce(const dynreduce_shard_plan* plan,
                                                           const void* input, size_t input_bytes,
                                                           void* states, size_t states_bytes,
                                                           void* workspace, size_t workspace_bytes,
                                                           void* stream, const double* parameters,
                                                           size_t parameter_count);

/* Likewise with operands, as for dynreduce_reduce_with, and with the values of whole parameters. */
DYNREDUCE_API dynreduce_status dynreduce_shard_plan_reduce_with(
    const dynreduce_shard_plan* plan, const dynreduce_array* arrays, size_t array_count,
    void* states, size_t states_bytes, void* workspace, size_t workspace_bytes, void* stream,
    const double* parameters, size_t parameter_count, const int64_t* whole_parameters,
    size_t whole_parameter_count);

/* Queues the merging of the parts, from the first to the last. `merged` may be one of them. Parts
 * that do not match the plan are refused before anything is written. To check them, a GPU waits for
 * the stream's earlier work. The two arrays are in host memory. */
DYNREDUCE_API dynreduce_status dynreduce_shard_plan_merge(const dynreduce_shard_plan* plan,
                                                          const void* const* parts,
                                                          const size_t* part_bytes,
                                                          size_t part_count, void* merged,
                                                          size_t merged_bytes, void* stream);

/* Queues the writing of the whole tensor's results. It checks the states as a merge does. */
DYNREDUCE_API dynreduce_status dynreduce_shard_plan_finish(const dynreduce_shard_plan* plan,
                                                           const void* states, size_t states_bytes,
                                                           const dynreduce_output* outputs,
                                                           int32_t output_count, void* stream);

/* The lengths of the kept axes, which every output has but a transform's full-size result.
 * `lengths` has room for the highest rank among the input and the operands. DYNREDUCE_MAX_RANK is
 * always enough. */
DYNREDUCE_API dynreduce_status dynreduce_output_lengths(const dynreduce_problem* problem,
                                                        int64_t* lengths, int32_t* rank);

/* The type of the values in one of a run's outputs. */
DYNREDUCE_API dynreduce_status dynreduce_output_type(const dynreduce_problem* problem,
                                                     int32_t operation, dynreduce_type* type);

DYNREDUCE_API dynreduce_status dynreduce_size_of(dynreduce_type type, size_t* bytes);

/* Replaces the receiver of this process's warnings, such as trouble with the kernel database.
 * It may be called from any thread. NULL restores the default, standard error. */
typedef void (*dynreduce_log_callback)(const char* message, void* context);
DYNREDUCE_API dynreduce_status dynreduce_set_log_callback(dynreduce_log_callback callback,
                                                          void* context);

#ifdef __cplusplus
}
#endif
