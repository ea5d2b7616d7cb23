"""Usage: main.py LIBWEFT_ONNX.so POLICY.onnx. Takes a policy's torque."""

import sys
from ctypes import CDLL, addressof, c_char_p, c_float, c_void_p

weft = CDLL(sys.argv[1])
weft.weft_load.restype = weft.weft_values.restype = c_void_p
weft.weft_error.restype = c_char_p

model = c_void_p(weft.weft_load(sys.argv[2].encode()))
policy = c_void_p(weft.weft_values(model))
state, torque = (c_float * 2)(0.25, -0.5), c_float()
if weft.weft_run(policy, (c_void_p * 1)(addressof(state)), 1, (c_void_p * 1)(addressof(torque)), 1):
    sys.exit(weft.weft_error().decode())
assert abs(torque.value + 1.912706) < 1e-5
