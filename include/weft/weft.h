/* Weft's C API, for C, Fortran and any other language that can call C. It runs ONNX models, and their derivatives, in
 * real time. A program that includes this links the target `weft::onnx`.
 *
 * No function throws. One that fails returns NULL or a number other than 0, and `weft_error` then gives the cause. */

#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C */

/** The cause of this thread's last failure. It is valid until that thread calls Weft again. */
const char* weft_error(void);

/** An input, an output or a parameter. Its elements are in row-major order. */
typedef struct weft_buffer {
  const char* name;
  /** Such as "float32", "float64" or "int64". A "bool" is one byte. */
  const char* dtype;
  const int64_t* shape;
  int64_t rank;
  /** The number of elements, and of bytes in them all. */
  int64_t size;
  int64_t bytes;
} weft_buffer;

/** A graph and its parameters. Only one thread at a time may use it. */
typedef struct weft_model weft_model;

weft_model* weft_load(const char* path);
/** Its functions stay usable. It may be NULL. */
void weft_model_free(weft_model* model);

/** For the functions that are made afterwards: gives a length to one of the file's open sizes, which is otherwise 1. */
int weft_set_size(weft_model* model, const char* name, int64_t length);
/** Likewise: makes every floating buffer, parameter and computation float64. */
int weft_use_float64(weft_model* model);

/** NULL beyond the last. It is valid until the model is freed, or `weft_use_float64` is called. */
const weft_buffer* weft_parameter(const weft_model* model, int index);
/** These copy all the elements of one parameter. `bytes` must be their size. */
int weft_get_parameter(const weft_model* model, const char* name, void* values, int64_t bytes);
int weft_set_parameter(weft_model* model, const char* name, const void* values, int64_t bytes);

/** A compiled function with its workspace. Only one thread at a time may run it. */
typedef struct weft_function weft_function;

/** From the model's inputs to its outputs. */
weft_function* weft_values(const weft_model* model);
/** The same, and then the Jacobian of one output in one input, which are counted from 0. It has the axes of both. */
weft_function* weft_jacobian(const weft_model* model, int output, int input);
/** From the inputs, and then a cotangent for each floating output, to the outputs, and then the vector-Jacobian product
 * for each floating input. */
weft_function* weft_vjp(const weft_model* model);

/** For another thread. It shares the code and the weights. */
weft_function* weft_copy(const weft_function* function);
/** It may be NULL. */
void weft_function_free(weft_function* function);

/** NULL beyond the last. These are valid until the function is freed. */
const weft_buffer* weft_input(const weft_function* function, int index);
const weft_buffer* weft_output(const weft_function* function, int index);

/** Takes the address of each buffer, and how many there are. Given those, it makes no allocation, lock or system call.
 * An output may be an input too. If it fails, no output has changed. */
int weft_run(weft_function* function, const void* const* inputs, int input_count, void* const* outputs,
             int output_count);

/** Gives the function and all its copies the parameters that a model has now. Other threads may be running them. The
 * model may be another file, if only its parameters differ. */
int weft_publish(const weft_function* function, const weft_model* model);

/* NOLINTEND(modernize-*, readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
