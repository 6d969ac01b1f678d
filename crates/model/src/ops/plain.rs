//! [`Ops`] as ordinary Burn operations. CUDA runs these, and the fused ones are tested against them.

use burn::tensor::activation::{log_softmax, sigmoid};
use burn::tensor::{Bool, DType, IndexingUpdateOp, Int, Tensor, TensorData};
use expweaver_kernels::{Pick, Support};

use super::{Attention, Ops, plain_attention};
use crate::device::{index_tensor, mask_tensor, to_vec};

pub(crate) struct Plain;

/// The input as rows of the weight's width, and each row's inverse root mean square.
fn norm_rows(input: Tensor<2>, weight: &Tensor<2>, eps: f32) -> (Tensor<2>, Tensor<2>) {
    let rows = input.reshape([-1, weight.dims()[1] as i32]);
    let scale = rows.clone().square().mean_dim(1).add_scalar(eps).sqrt().recip();
    (rows, scale)
}

fn picked_tokens(picks: &[Pick<'_>], like: &Tensor<2>) -> Tensor<2, Int> {
    index_tensor(picks.iter().map(|pick| pick.token as usize), &like.device()).unsqueeze_dim(1)
}

/// True for each token outside its row's support; `None` if there is no such token.
fn outside_support(picks: &[Pick<'_>], logits: &Tensor<2>) -> Option<Tensor<2, Bool>> {
    if picks.iter().all(|pick| matches!(pick.support, Support::Except([]))) {
        return None;
    }
    let shape = logits.dims();
    let mut outside = vec![false; shape[0] * shape[1]];
    for (row, pick) in outside.chunks_exact_mut(shape[1]).zip(picks) {
        let (listed, others_outside) = match pick.support {
            Support::Except(banned) => (banned, false),
            Support::Only(allowed) => (allowed, true),
        };
        row.fill(others_outside);
        listed.iter().for_each(|&token| row[token as usize] = !others_outside);
    }
    Some(mask_tensor(outside, shape, &logits.device()))
}

impl Ops for Plain {
    fn product(&self, terms: Vec<(Tensor<2>, Tensor<2>)>) -> Tensor<2> {
        // Terms are added in f32, so a small adapter update is not rounded away by a bf16 base.
        let products = terms.into_iter().map(|(a, b)| a.cast(b.dtype()).matmul(b).cast(DType::F32));
        products.reduce(Tensor::add).expect("a product has a term")
    }

    fn rms_norm(&self, input: Tensor<2>, weight: Tensor<2>, eps: f32) -> Tensor<2> {
        let shape = input.dims();
        let (rows, scale) = norm_rows(input, &weight, eps);
        (rows * scale * weight).reshape(shape)
    }

    fn rms_norm_backward(
        &self,
        input: Tensor<2>,
        weight: Tensor<2>,
        eps: f32,
        upstream: Tensor<2>,
    ) -> Tensor<2> {
        let shape = input.dims();
        let (rows, scale) = norm_rows(input, &weight, eps);
        let weighted = upstream.reshape(rows.dims()) * weight;
        let along = (weighted.clone() * rows.clone()).mean_dim(1) * scale.clone().square();
        ((weighted - rows * along) * scale).reshape(shape)
    }

    fn swiglu(&self, gate: Tensor<2>, up: Tensor<2>) -> Tensor<2> {
        sigmoid(gate.clone()) * gate * up
    }

    fn swiglu_backward(
        &self,
        gate: Tensor<2>,
        up: Tensor<2>,
        upstream: Tensor<2>,
    ) -> [Tensor<2>; 2] {
        let open = sigmoid(gate.clone());
        let slope = (gate.clone() * open.clone().neg().add_scalar(1.0)).add_scalar(1.0);
        let passed = upstream * open;
        [passed.clone() * up * slope, passed * gate]
    }

    fn rotate(&self, input: Tensor<2>, cos: Tensor<2>, sin: Tensor<2>) -> Tensor<2> {
        let ([tokens, width], half) = (input.dims(), cos.dims()[1]);
        let heads = input.reshape([tokens, width / (2 * half), 2 * half]);
        let [cos, sin] = [cos, sin].map(|angles| angles.unsqueeze_dim::<3>(1));
        let (x, y) = (heads.clone().narrow(2, 0, half), heads.narrow(2, half, half));
        let low = x.clone() * cos.clone() - y.clone() * sin.clone();
        Tensor::cat(vec![low, y * cos + x * sin], 2).reshape([tokens, width])
    }

    fn attention(&self, input: Attention<'_>) -> Tensor<2> {
        plain_attention::forward(&input)
    }

    fn attention_backward(&self, input: Attention<'_>, upstream: Tensor<2>) -> [Tensor<2>; 3] {
        plain_attention::backward(&input, &upstream)
    }

    fn write_rows(&self, pool: Tensor<2>, rows: &[usize], values: Tensor<2>) -> Tensor<2> {
        let rows = index_tensor(rows.iter().copied(), &pool.device());
        pool.select_assign(0, rows, values, IndexingUpdateOp::Add)
    }

    fn log_probs(
        &self,
        logits: Tensor<2>,
        picks: &[Pick<'_>],
        temperature: f32,
    ) -> (Vec<f32>, Tensor<2>) {
        let mut logits = logits.div_scalar(temperature);
        if let Some(outside) = outside_support(picks, &logits) {
            logits = logits.mask_fill(outside, f32::NEG_INFINITY);
        }
        let all = log_softmax(logits, 1);
        (to_vec(all.clone().gather(1, picked_tokens(picks, &all))), all.exp())
    }

    fn log_probs_backward(
        &self,
        probabilities: Tensor<2>,
        picks: &[Pick<'_>],
        temperature: f32,
        upstream: &[f32],
    ) -> Tensor<2> {
        let weights = TensorData::new(upstream.to_vec(), [picks.len(), 1]);
        let weights = Tensor::from_data(weights, (&probabilities.device(), DType::F32));
        let (weights, tokens) =
            (weights.div_scalar(temperature), picked_tokens(picks, &probabilities));
        (probabilities * weights.clone().neg()).scatter(1, tokens, weights, IndexingUpdateOp::Add)
    }
}
