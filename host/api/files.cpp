#include "host/api/files.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "host/network/layout.hpp"
#include "host/support/errors.hpp"

namespace dagpool {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little, "safetensors are little-endian");

constexpr const char* kExportFormat = "1";
constexpr size_t kMostHeaderBytes = size_t{1} << 20;
constexpr size_t kMostModelBytes = size_t{64} << 20;  // several times the kernels' largest network

MlpSpec mlp_of(const json& settings) {
  MlpSpec spec{settings.at("hid_dims")};
  const std::string activation = settings.at("act_cls");
  if (activation == "LeakyReLU") {
    const json& slope = settings.at("act_kwargs").at("negative_slope");
    spec.activation = ActivationKind::kLeakyRelu;
    spec.parameter = slope.is_null() ? 0.01F : slope.get<float>();
  } else if (activation == "ReLU") {
    spec.activation = ActivationKind::kRelu;
  } else if (activation != "Tanh") {
    reject("the kernels do not cover the activation ", activation);
  }
  return spec;
}

Architecture architecture_of(const json& header) {
  const json metadata = header.value("__metadata__", json::object());
  if (!metadata.contains("dagpool_format")) reject("it was not written by `dagpool export`");
  if (metadata.at("dagpool_format") != kExportFormat) reject("its format needs a newer dagpool");
  const json network = json::parse(metadata.at("network").get<std::string>());
  if (network.value("waits", false)) reject("it waits for a signal, which only Python can give it");
  const std::string variant = network.at("architecture");
  const auto* known = std::ranges::find(kVariantNames, variant);
  if (known == kVariantNames.end()) reject("there is no architecture ", variant);
  Architecture architecture(network.at("embed_dim"), mlp_of(network.at("gnn_mlp_kwargs")),
                            mlp_of(network.at("policy_mlp_kwargs")),
                            static_cast<Variant>(known - kVariantNames.begin()),
                            {network.at("num_tasks_scale"), network.at("work_scale")});
  if (const auto reason = why_kernels_cannot_run(architecture)) reject(*reason);
  return architecture;
}

void read_tensor(const json& header, std::string_view data, const std::string& name,
                 const std::vector<int32_t>& shape, std::span<float> values) {
  if (!header.contains(name)) reject(name, " is missing");
  const json& tensor = header.at(name);
  if (tensor.at("dtype") != "F32" || tensor.at("shape") != shape) {
    reject(name, " must be of type F32 and shape ", json(shape));
  }
  const auto [begin, end] = tensor.at("data_offsets").get<std::pair<size_t, size_t>>();
  if (begin > end || end > data.size() || end - begin != values.size_bytes()) {
    reject("it is damaged or cut short, at ", name);
  }
  std::memcpy(values.data(), data.data() + begin, values.size_bytes());
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    reject(name, " holds values that are not finite");
  }
}

// The format has no checksum of its own. Ours weighs each word by its position, from 1: first the
// bytes of the network's description, then the weights.
std::string checksum_of(std::string_view network, std::span<const float> weights) {
  uint64_t sum = 0;
  uint64_t position = 0;
  for (const char letter : network) sum += ++position * static_cast<unsigned char>(letter);
  for (const float weight : weights) sum += ++position * std::bit_cast<uint32_t>(weight);
  return std::to_string(sum);
}

// The file is the length of a JSON header, that header, and the tensors' bytes.
StoredModel parse_model(std::string_view bytes) {
  uint64_t length = UINT64_MAX;
  if (bytes.size() >= sizeof length) std::memcpy(&length, bytes.data(), sizeof length);
  if (length > kMostHeaderBytes || length + sizeof length > bytes.size()) {
    reject("not a safetensors file; `dagpool export` makes one of a model.pt");
  }
  const json header = json::parse(bytes.substr(sizeof length, length));
  const std::string_view data = bytes.substr(sizeof length + length);

  StoredModel model{architecture_of(header), {}};
  model.weights.resize(model.architecture.num_weights());
  const std::span weights(model.weights);
  for (int block = 0; block < kNumBlocks; ++block) {
    for (const LinearSpec& layer : model.architecture.layers(static_cast<Block>(block))) {
      read_tensor(header, data, layer.name + ".weight", {layer.outputs, layer.inputs},
                  weights.subspan(layer.weight, layer.bias - layer.weight));
      read_tensor(header, data, layer.name + ".bias", {layer.outputs},
                  weights.subspan(layer.bias, layer.outputs));
    }
  }
  const json& metadata = header.at("__metadata__");
  if (metadata.at("checksum") != checksum_of(metadata.at("network").get<std::string>(), weights)) {
    reject("it is damaged: its checksum does not match");
  }
  return model;
}

}  // namespace

std::string read_file(const std::filesystem::path& path, size_t most_bytes) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) reject(path.string(), ": ", error.message());
  if (size > most_bytes)
    reject(path.string(), ": larger than the limit of ", most_bytes >> 20, " MiB");
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    reject(path.string(), ": cannot be read");
  }
  return bytes;
}

StoredModel read_model(const std::filesystem::path& path) {
  return parse_file(path, kMostModelBytes, parse_model);
}

}  // namespace dagpool
