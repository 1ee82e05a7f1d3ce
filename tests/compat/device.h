/* Memory, a stream and graphs for the C programs, through CUDA's driver or on the host. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* "cuda" or "cpu". Exits with 77 if there is no such device. Any later failure exits with 1. */
void device_open(const char* backend);
bool device_is_gpu(void);

/* A stream that does not wait for the null stream, so work that goes astray is noticed. */
void* device_stream(void);
void device_finish(void);

/* Null for 0 bytes. */
void* device_allocate(size_t bytes);
void device_free(void* memory);
/* In either direction, after the stream's work. */
void device_copy(void* to, const void* from, size_t bytes);

/* On a GPU, work that is queued between the two is captured and then launched as a graph.
 * The second gives the number of its nodes. */
void device_begin_capture(void);
size_t device_launch_captured(void);
