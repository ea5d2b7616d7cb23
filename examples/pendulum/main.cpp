// A controller swings a pendulum up and holds it there, at 1 kHz, with too little torque to lift it straight. Its
// policy starts out random. Another thread trains it by gradients through a coarse simulation, and publishes each
// improvement.
//
// Usage: pendulum [FILE.csv]

#include <chrono>
#include <fstream>
#include <iostream>
#include <numbers>
#include <thread>

#include <weft/weft.hpp>

using namespace weft;

namespace {

using Clock = std::chrono::steady_clock;
constexpr double kPi = std::numbers::pi, kMostTorque = 2;

nn::Chain network() { return {nn::Dense(3, 32, tanh), nn::Dense(32, 32, tanh), nn::Dense(32, 1, tanh)}; }

/// The angle is 0 when upright.
Tensor torque(const Tree& params, const Tensor& angle, const Tensor& speed) {
  return kMostTorque * network()(concat({cos(angle), sin(angle), speed / 4}, -1), params, {}).first;
}

/// On tensors for the trainer, and on numbers for the plant.
template <class T>
std::pair<T, T> advance(const T& angle, const T& speed, const T& push, double seconds) {
  using std::sin;
  const T next = speed + seconds * (15 * sin(angle) + 3 * push - 0.05 * speed);
  return {angle + seconds * next, next};
}

/// Over three seconds, from random starts.
Tensor cost(const Tree& params, const Tensor& key, std::int64_t starts) {
  const auto step = [&](const std::pair<Tensor, Tensor>& state) {
    const auto& [angle, speed] = state;
    const Tensor push = torque(params, angle, speed);
    const Tensor distance = sqrt(1.001 - cos(angle));
    return std::pair{advance(angle, speed, push, 0.03), distance + 0.005 * square(speed) + 0.002 * square(push)};
  };
  const Tensor noise = 2 * random::uniform(key, {2, starts, 1}) - 1;
  return mean(scan(step, std::pair{kPi * noise[0], 2 * noise[1]}, 100).second);
}

struct Training {
  std::atomic<int> versions = 0;
  std::atomic<bool> is_done = false;
};

void train(Tree params, const Executable& policy, Training& training) {
  constexpr int kSteps = 4000;
  const ThreadLimit leave_the_other_cores(1);
  const auto step = jit([](const optim::State& moments, const Tree& p, const Tensor& key) {
    return optim::update(moments, p, grad(cost)(p, key, 128));
  });
  const auto validate = jit([](const Tree& p) { return cost(p, random::key(1), 512); });
  const optim::Adam adam{.lr = optim::OneCycle{.peak = 5e-3, .steps = kSteps, .div_factor = 100}};
  optim::State moments = optim::setup(optim::Chain{optim::ClipNorm{.max_norm = 1}, adam}, params);
  double best = validate(params).item<double>();
  for (int count = 1; count <= kSteps; ++count) {
    std::tie(moments, params) = step(moments, params, random::fold_in(random::key(2), count));
    if (const double now = count % 20 == 0 ? validate(params).item<double>() : best; now < best) {
      best = now;
      policy.publish(params);
      ++training.versions;
    }
  }
  training.is_done = true;
}

struct Tick {
  double angle;
  int version;
  std::chrono::duration<double, std::micro> latency;
};
using Episode = std::array<Tick, 5000>;

/// The real-time part, which starts with the pendulum hanging. It leaves the motor off if the policy fails.
void control(Executable& policy, const Training& training, Episode& log) noexcept {
  std::pair<double, double> plant{kPi - 0.1, 0};
  Clock::time_point due = Clock::now();
  for (Tick& tick : log) {
    std::this_thread::sleep_until(due += std::chrono::milliseconds(1));
    const std::array angle{static_cast<float>(plant.first)}, speed{static_cast<float>(plant.second)};
    std::array<float, 1> push{};
    const Clock::time_point start = Clock::now();
    static_cast<void>(policy.run({angle, speed}, {push}));
    tick = {std::remainder(plant.first, 2 * kPi), training.versions, Clock::now() - start};
    plant = advance<double>(plant.first, plant.second, push[0], 1e-3);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const Tree params = nn::setup(random::key(0), network()).params;
  Executable policy = compile(torque, params, placeholder({1}), placeholder({1}));
  Training training;
  const std::jthread trainer(train, params, std::cref(policy), std::ref(training));

  std::vector<Tick> ticks;
  for (bool is_last = false; !is_last;) {
    is_last = training.is_done;
    Episode log{};
    control(policy, training, log);
    ticks.insert(ticks.end(), log.begin(), log.end());
    std::cout << "policy " << log.back().version << " ends at " << log.back().angle << " rad\n" << std::flush;
  }
  const auto is_upright = [](const Tick& tick) { return std::abs(tick.angle) < 0.05; };
  const bool holds = std::ranges::all_of(std::span(ticks).last(500), is_upright);

  if (argc > 1) {
    std::ofstream file(argv[1]);
    file << "t,angle,version\n";
    for (std::size_t i = 0; i < ticks.size(); i += 10)
      file << 1e-3 * i << ',' << ticks[i].angle << ',' << ticks[i].version << '\n';
    if (!file.flush()) return std::cerr << "Could not write " << argv[1] << '\n', 1;
  }
  std::ranges::sort(ticks, {}, &Tick::latency);
  std::cout << ticks.size() << " calls. Median " << ticks[ticks.size() / 2].latency.count() << " us, 99.9% within "
            << ticks[ticks.size() * 999 / 1000].latency.count() << " us, longest " << ticks.back().latency.count()
            << " us\n";
  return holds ? 0 : 1;
}
