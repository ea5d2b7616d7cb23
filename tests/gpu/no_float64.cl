// Put before every kernel, this makes an OpenCL compiler behave as one without float64.
#undef cl_khr_fp64
#define double this_device_has_no_float64
#define double2 this_device_has_no_float64
