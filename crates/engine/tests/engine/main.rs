//! The numerical tests of the kernels, the model, the objective and the engine.

mod allocations;
mod compare;
mod fixture;
mod noise;
mod tensor_file;
mod toy;

mod attention;
mod bf16;
mod embedding;
mod gate;
mod learning;
mod logit_memory;
mod objective;
mod on_policy;
mod optimizer;
mod oracles;
mod product;
mod refusals;
mod retrieval;
mod rowwise;
mod sampling;
mod threads;
mod trained_weights;
mod weight_files;
