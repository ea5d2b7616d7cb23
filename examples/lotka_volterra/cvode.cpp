#include "cvode.hpp"

#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_dense.h>
#include <sunmatrix/sunmatrix_dense.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace {

std::span<double> values_of(N_Vector x) { return {N_VGetArrayPointer(x), static_cast<std::size_t>(N_VGetLength(x))}; }

int slope(double /*t*/, N_Vector y, N_Vector out, void* system) {
  return static_cast<System*>(system)->slope(values_of(y), values_of(out)) ? 0 : -1;
}

int jacobian(double /*t*/, N_Vector y, N_Vector /*slope*/, SUNMatrix out, void* system, N_Vector, N_Vector, N_Vector) {
  const std::span entries(SUNDenseMatrix_Data(out), SUNDenseMatrix_LData(out));
  return static_cast<System*>(system)->jacobian(values_of(y), entries) ? 0 : -1;
}

void check(int flag) {
  if (flag < 0) throw std::runtime_error("CVODE failed with the flag " + std::to_string(flag));
}

template <class T, class Free>
std::unique_ptr<T, Free> owned(T* object, Free free) {
  if (object == nullptr) throw std::bad_alloc();
  return {object, free};
}

}  // namespace

Trajectory run_cvode(System system, std::vector<double> start, const std::vector<double>& times) {
  SUNContext created = nullptr;
  check(SUNContext_Create(0, &created));
  const auto context = owned(created, [](SUNContext x) { SUNContext_Free(&x); });
  const auto size = static_cast<sunindextype>(start.size());
  const auto y = owned(N_VMake_Serial(size, start.data(), context.get()), N_VDestroy);
  const auto matrix = owned(SUNDenseMatrix(size, size, context.get()), SUNMatDestroy);
  const auto linear = owned(SUNLinSol_Dense(y.get(), matrix.get(), context.get()), SUNLinSolFree);
  const auto solver = owned(CVodeCreate(CV_BDF, context.get()), [](void* x) { CVodeFree(&x); });

  check(CVodeInit(solver.get(), slope, times[0], y.get()));
  check(CVodeSetUserData(solver.get(), &system));
  check(CVodeSStolerances(solver.get(), 1e-9, 1e-11));
  check(CVodeSetLinearSolver(solver.get(), linear.get(), matrix.get()));
  check(CVodeSetJacFn(solver.get(), jacobian));

  Trajectory trajectory{start};
  for (const double time : std::span(times).subspan(1)) {
    double reached = 0;
    check(CVode(solver.get(), time, y.get(), &reached, CV_NORMAL));
    trajectory.states.insert(trajectory.states.end(), start.begin(), start.end());
  }
  check(CVodeGetNumSteps(solver.get(), &trajectory.steps));
  check(CVodeGetNumJacEvals(solver.get(), &trajectory.jacobians));
  check(CVodeGetNumLinRhsEvals(solver.get(), &trajectory.differences));
  return trajectory;
}
