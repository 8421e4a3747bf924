// The settings of the learning algorithm and of its optimiser. They are declared here and not in
// trainers/, because Python reads configuration files without loading the trainer.
#pragma once

#include <array>

#include "host/learning/loss.hpp"
#include "host/support/settings.hpp"

namespace dagpool {

enum class OptimizerKind : uint8_t { kAdam, kAdamW, kSgd, kRmsProp, kSoap };

// The part of a configuration's `trainer` section that the engine acts on.
struct AlgorithmSettings {
  Algorithm trainer_cls = Algorithm::kPpo;
  std::optional<int64_t> reward_buff_cap = std::nullopt;
  double entropy_coeff = 0.003;
  int32_t num_epochs = 1;
  std::optional<int32_t> num_batches = std::nullopt;
  double clip_range = 0.2;
  std::optional<double> target_kl = 0.03;
  std::optional<double> max_grad_norm = 0.5;
  OptimizerKind opt_cls = OptimizerKind::kSoap;
  std::optional<double> gae_lambda = 0.96;
  std::optional<bool> overlap = std::nullopt;
};

template <class Row>
void for_each_setting(AlgorithmSettings& own, const Row& row) {
  row(own.trainer_cls, {.name = "trainer_cls",
                        .choices = {"PPO", "VPG"},
                        .help = "The algorithm is proximal policy optimisation (`PPO`) or the "
                                "vanilla policy gradient (`VPG`)."});
  row(own.reward_buff_cap,
      {.name = "reward_buff_cap",
       .low = 1,
       .high = 1e9,
       .help = "Returns are differential instead of discounted, against the average over this many "
               "of the latest steps. Giving it clears `beta_discount`."});
  row(own.entropy_coeff, {.name = "entropy_coeff",
                          .high = 1e6,
                          .may_change_on_resume = true,
                          .help = "The loss rewards the policy's entropy with this coefficient, "
                                  "which keeps it exploring."});
  row(own.num_epochs, {.name = "num_epochs",
                       .low = 1,
                       .high = 1e9,
                       .may_change_on_resume = true,
                       .help = "PPO passes over an iteration's steps this many times."});
  row(own.num_batches, {.name = "num_batches",
                        .low = 1,
                        .high = 1e9,
                        .may_change_on_resume = true,
                        .help = "PPO splits an iteration's steps into this many minibatches."});
  row(own.clip_range, {.name = "clip_range",
                       .high = 1e6,
                       .may_change_on_resume = true,
                       .help = "PPO clips the ratio of an action's new and old probabilities at "
                               "this distance from 1."});
  row(own.target_kl,
      {.name = "target_kl",
       .high = 1e6,
       .may_change_on_resume = true,
       .help = "PPO ends an iteration's update early once the policy's KL divergence from the one "
               "that played passes 1.5 times this. With null, it never does."});
  row(own.max_grad_norm,
      {.name = "max_grad_norm",
       .low = 1e-12,
       .high = 1e12,
       .may_change_on_resume = true,
       .help = "A gradient with a larger norm is scaled down to this. With null, none is."});
  row(own.opt_cls, {.name = "opt_cls",
                    .choices = {"Adam", "AdamW", "SGD", "RMSprop", "SOAP"},
                    .help = "The optimiser is [SOAP](training.md#the-optimiser), or follows the "
                            "class of this name in `torch.optim`."});
  row(own.gae_lambda,
      {.name = "gae_lambda",
       .high = 1,
       .help =
           "Training has a [critic](training.md#the-critic), and advantages are "
           "generalised estimates that decay by this factor in each simulated second. The "
           "default is null where the built-in critic cannot serve: for a module, and for other "
           "objectives than `duration`."});
  row(own.overlap,
      {.name = "overlap",
       .may_change_on_resume = true,
       .help = "If true, rollouts are played with the weights of one iteration earlier, so that a "
               "GPU can [collect during the update](training.md#overlap). With null, that is done "
               "if the CUDA kernels train."});
}

// `trainer.opt_kwargs`. An argument that is not given has the default of the torch.optim class.
struct OptimizerSettings {
  std::optional<double> lr = 5e-3;
  std::optional<std::array<double, 2>> betas;
  std::optional<double> eps;
  std::optional<double> weight_decay;
  std::optional<bool> amsgrad;
  std::optional<double> momentum;
  std::optional<double> dampening;
  std::optional<bool> nesterov;
  std::optional<double> alpha;
  std::optional<bool> centered;
};

template <class Row>
void for_each_setting(OptimizerSettings& own, const Row& row) {
  row(own.lr, {.name = "lr",
               .high = 1e6,
               .may_change_on_resume = true,
               .help = "The optimiser starts with this learning rate."});
  row(own.betas,
      {.name = "betas",
       .high = 1 - 1e-9,
       .help = "Adam, AdamW and SOAP average the gradient and its square with these two decay "
               "rates, each at least 0 and below 1."});
  row(own.eps, {.name = "eps",
                .low = 1e-30,
                .high = 1,
                .help = "Adam, AdamW, SOAP and RMSprop add this to the denominator."});
  row(own.weight_decay,
      {.name = "weight_decay", .high = 1e6, .help = "The weights decay at this rate."});
  row(own.amsgrad,
      {.name = "amsgrad", .help = "If true, Adam and AdamW use their AMSGrad variant."});
  row(own.momentum, {.name = "momentum", .high = 1, .help = "SGD and RMSprop have this momentum."});
  row(own.dampening, {.name = "dampening", .high = 1, .help = "SGD dampens its momentum by this."});
  row(own.nesterov,
      {.name = "nesterov",
       .help =
           "If true, SGD uses Nesterov's momentum, which needs a `momentum` and no `dampening`."});
  row(own.alpha,
      {.name = "alpha", .high = 1, .help = "RMSprop's running average decays by this factor."});
  row(own.centered, {.name = "centered",
                     .help = "If true, RMSprop divides by the gradient's standard deviation "
                             "instead of its root mean square."});
}

}  // namespace dagpool
