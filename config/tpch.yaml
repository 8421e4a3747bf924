# The standard scenario on the TPC-H traces, with the network of Decima's paper. spark-sched-sim can
# load the model. The sizes of an iteration are left open, so they suit the device.
agent:
  architecture: decima
  policy_mlp_kwargs: {hid_dims: [64, 64]}

env:
  workload: tpch
