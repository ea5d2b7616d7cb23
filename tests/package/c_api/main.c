/* Usage: main POLICY.onnx. Takes a policy's torque and its gains, and gives it a new bias while it is in use. */

#include <math.h>
#include <stdio.h>
#include <weft/weft.h>

static int fail(void) {
  fprintf(stderr, "%s\n", weft_error());
  return 1;
}

int main(int argc, char** argv) {
  weft_model* model = weft_load(argv[argc - 1]);
  weft_function* policy = model ? weft_jacobian(model, 0, 0) : NULL;
  if (!policy) return fail();
  for (int index = 0; weft_output(policy, index); ++index) {
    const weft_buffer* output = weft_output(policy, index);
    printf("%s: %d of %s\n", output->name, (int)output->size, output->dtype);
  }

  float state[2] = {0.25f, -0.5f}, torque, gains[2], bias;
  const void* inputs[] = {state};
  void* outputs[] = {&torque, gains};
  if (weft_run(policy, inputs, 1, outputs, 2) != 0) return fail();
  const float before = torque;

  if (weft_get_parameter(model, "4.bias", &bias, sizeof bias) != 0) return fail();
  bias += 1;
  if (weft_set_parameter(model, "4.bias", &bias, sizeof bias) != 0 || weft_publish(policy, model) != 0) return fail();
  if (weft_run(policy, inputs, 1, outputs, 2) != 0) return fail();

  weft_function_free(policy);
  weft_model_free(model);
  /* ONNX Runtime gives this torque. */
  return fabsf(before + 1.912706f) < 1e-5f && fabsf(torque - before - 1) < 1e-5f && gains[0] < 0 ? 0 : 1;
}
