! Usage: main POLICY.onnx. Takes a policy's gains in double precision, and compares one with a finite difference.
program main
  use, intrinsic :: iso_c_binding
  implicit none

  interface
    type(c_ptr) function weft_load(path) bind(c)
      import
      character(kind=c_char), intent(in) :: path(*)
    end function
    integer(c_int) function weft_use_float64(model) bind(c)
      import
      type(c_ptr), value :: model
    end function
    type(c_ptr) function weft_jacobian(model, output, input) bind(c)
      import
      type(c_ptr), value :: model
      integer(c_int), value :: output, input
    end function
    integer(c_int) function weft_run(f, inputs, input_count, outputs, output_count) bind(c)
      import
      type(c_ptr), value :: f
      type(c_ptr), intent(in) :: inputs(*), outputs(*)
      integer(c_int), value :: input_count, output_count
    end function
  end interface

  character(len=4096) :: path
  type(c_ptr) :: model, policy
  real(c_double), target :: state(2) = [0.25d0, -0.5d0], torque, gains(2)
  real(c_double) :: before

  call get_command_argument(1, path)
  model = weft_load(trim(path) // c_null_char)
  if (weft_use_float64(model) /= 0) error stop "The model did not load."
  policy = weft_jacobian(model, 0, 0)
  if (weft_run(policy, [c_loc(state)], 1, [c_loc(torque), c_loc(gains)], 2) /= 0) error stop "The run failed."
  before = torque
  state(1) = state(1) + 1d-8
  if (weft_run(policy, [c_loc(state)], 1, [c_loc(torque), c_loc(gains)], 2) /= 0) error stop "The run failed."
  if (.not. abs((torque - before) / 1d-8 - gains(1)) < 1d-5) error stop "The gain is wrong."
end program
