#include <weft/distributed.hpp>

using namespace weft;

int main() {
  const distributed::World world;
  const Tree average = world.mean(Tree{{"w", ones({}) * world.rank()}});
  return world.size() == 2 && average.at("w").item<float>() == 0.5 ? 0 : 1;
}
