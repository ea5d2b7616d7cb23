#include "peer.hpp"

#include <dlfcn.h>
#include <sched.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <stdexcept>

namespace programs {
namespace {

void require(bool condition, const std::string& failure) {
  if (!condition) throw std::runtime_error(failure);
}

void pin_to_first_core() {
  cpu_set_t cores;
  require(sched_getaffinity(0, sizeof cores, &cores) == 0, "cannot list the cores");
  int first = 0;
  while (!CPU_ISSET(first, &cores)) ++first;
  CPU_ZERO(&cores);
  CPU_SET(first, &cores);
  require(sched_setaffinity(0, sizeof cores, &cores) == 0, "cannot pin the thread to a core");
}

/// CasADi's function `f` with one dense result, from a shared library. It takes the last of the program's inputs, and
/// has the others as constants in its code.
class GeneratedFunction {
 public:
  GeneratedFunction(const std::filesystem::path& path, const std::vector<weft::Tensor>& inputs)
      : library_(dlopen(path.c_str(), RTLD_NOW), dlclose) {
    require(library_ != nullptr, "cannot load " + path.string());
    function_ = symbol<Function>("f");
    Int arguments = 0, results = 0, integers = 0, reals = 0;
    symbol<int(Int*, Int*, Int*, Int*)>("f_work")(&arguments, &results, &integers, &reals);
    for (const weft::Tensor& input : std::span(inputs).last(symbol<Int()>("f_n_in")())) {
      arguments_.push_back(inputs_.emplace_back(input.to_vector<double>()).data());
    }
    const Int* shape = symbol<const Int*(Int)>("f_sparsity_out")(0);
    result_.resize(shape[0] * shape[1]);
    arguments_.resize(arguments);
    results_.resize(results, result_.data());
    integers_.resize(integers);
    reals_.resize(reals);
  }

  const std::vector<double>& operator()() {
    function_(arguments_.data(), results_.data(), integers_.data(), reals_.data(), 0);
    return result_;
  }

 private:
  using Int = long long;
  using Function = int(const double**, double**, Int*, double*, int);

  template <class F>
  F* symbol(const char* name) const {
    void* address = dlsym(library_.get(), name);
    if (address == nullptr) throw std::runtime_error(std::string("CasADi's library has no ") + name);
    return reinterpret_cast<F*>(address);
  }

  std::unique_ptr<void, int (*)(void*)> library_;
  Function* function_ = nullptr;
  detail::Arrays inputs_;
  std::vector<double> result_, reals_;
  std::vector<Int> integers_;
  std::vector<const double*> arguments_;
  std::vector<double*> results_;
};

}  // namespace

PeerServer::PeerServer(const std::string& command) {
  pin_to_first_core();
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "cannot connect to Python");
  connection_ = fdopen(ends[0], "r");
  std::string folder = std::filesystem::temp_directory_path() / "weft-programs-XXXXXX";
  require(mkdtemp(folder.data()) != nullptr, "cannot make the folder " + folder);
  folder_ = folder;

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  std::string shell = "sh", option = "-c", script = command + " \"$0\"";
  const std::array<char*, 5> words{shell.data(), option.data(), script.data(), folder.data(), nullptr};
  const int error = posix_spawnp(&process_, shell.c_str(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  require(error == 0, "cannot start a shell");
}

PeerServer::~PeerServer() {
  std::fclose(connection_);  // The process ends with its input.
  waitpid(process_, nullptr, 0);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

double PeerServer::request(const std::string& program, std::int64_t calls) {
  const std::string line = program + ' ' + std::to_string(calls) + '\n';
  double seconds = 0;
  require(send(fileno(connection_), line.data(), line.size(), MSG_NOSIGNAL) == std::ssize(line) &&
              std::fscanf(connection_, "%lf %*s", &seconds) == 1,
          "the peers' process stopped answering");
  return seconds;
}

Peer PeerServer::prepare(const std::string& program, const std::vector<weft::Tensor>& inputs) {
  const auto file = [&](const char* ending) { return folder_ / (program + ending); };
  weft::io::save(file(".inputs.npz"), inputs);
  request(program, 0);

  if (exists(file(".so"))) {
    const auto function = std::make_shared<GeneratedFunction>(file(".so"), inputs);
    return {"CasADi", detail::side([function]() -> const auto& { return (*function)(); })};
  }
  detail::Arrays results;
  for (const auto& [name, result] : weft::io::load(file(".results.npz")).leaves()) detail::append(results, result);
  return {"JAX", {[=, this](std::int64_t calls) { return request(program, calls); }, [results] { return results; }}};
}

}  // namespace programs
