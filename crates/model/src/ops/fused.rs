//! [`Ops`] on Burn's CPU backend: the kernels run on the tensors' own storage.

use burn::backend::Flex;
use burn::backend::tensor::FloatTensor;
use burn::tensor::{DType, Tensor, TensorData};
use expweaver_kernels::{self as kernels, Matrix, Pick, Values};

use super::{Attention, Ops};

pub(crate) struct Fused;

type Primitive = FloatTensor<Flex>;

fn primitive(tensor: Tensor<2>) -> Primitive {
    tensor.try_into_primitive::<Flex>().expect("fused operations run on untracked CPU tensors")
}

/// An f32 tensor whose values lie in order.
struct Dense(Primitive);

impl Dense {
    fn new(tensor: Tensor<2>) -> Self {
        let tensor = primitive(tensor);
        Self(if tensor.is_contiguous() { tensor } else { tensor.to_contiguous() })
    }

    fn values(&self) -> &[f32] {
        self.0.as_slice().expect("activations are f32")
    }

    /// Copies first if the storage is shared.
    fn values_mut(&mut self) -> &mut [f32] {
        let (start, end) = self.0.layout().contiguous_offsets().expect("made contiguous by `new`");
        &mut self.0.storage_mut()[start..end]
    }

    fn columns(&self) -> usize {
        self.0.layout().shape()[1]
    }

    fn with_values(&self, values: Vec<f32>) -> Tensor<2> {
        tensor(values, self.columns())
    }

    fn into_tensor(self) -> Tensor<2> {
        Tensor::from_primitive::<Flex>(self.0)
    }
}

fn tensor(values: Vec<f32>, columns: usize) -> Tensor<2> {
    let shape = [values.len() / columns, columns];
    Tensor::from_primitive::<Flex>(Primitive::from_data(TensorData::new(values, shape)))
}

fn matrix(tensor: &Primitive) -> Matrix<'_> {
    let layout = tensor.layout();
    let values = match tensor.dtype() {
        DType::BF16 => Values::Bf16(&tensor.storage()[layout.start_offset()..]),
        _ => Values::F32(&tensor.storage()[layout.start_offset()..]),
    };
    let stride = |axis: usize| usize::try_from(layout.strides()[axis]).expect("no view is flipped");
    Matrix::new(values, layout.shape().dims(), [stride(0), stride(1)])
}

fn with_attention<T>(input: Attention<'_>, run: impl FnOnce(kernels::Attention<'_>) -> T) -> T {
    let [queries, keys, values] = [input.queries, input.keys, input.values].map(Dense::new);
    run(kernels::Attention {
        queries: queries.values(),
        keys: keys.values(),
        values: values.values(),
        heads: input.heads,
        spans: input.spans,
    })
}

impl Ops for Fused {
    fn product(&self, terms: Vec<(Tensor<2>, Tensor<2>)>) -> Tensor<2> {
        let columns = terms[0].1.dims()[1];
        let held: Vec<_> = terms.into_iter().map(|(a, b)| (primitive(a), primitive(b))).collect();
        let terms: Vec<_> = held.iter().map(|(a, b)| (matrix(a), matrix(b))).collect();
        tensor(kernels::product(&terms), columns)
    }

    fn rms_norm(&self, input: Tensor<2>, weight: Tensor<2>, eps: f32) -> Tensor<2> {
        let [input, weight] = [input, weight].map(Dense::new);
        input.with_values(kernels::rms_norm(input.values(), weight.values(), eps))
    }

    fn rms_norm_backward(
        &self,
        input: Tensor<2>,
        weight: Tensor<2>,
        eps: f32,
        upstream: Tensor<2>,
    ) -> Tensor<2> {
        let [x, weight, upstream] = [input, weight, upstream].map(Dense::new);
        x.with_values(kernels::rms_norm_backward(
            x.values(),
            weight.values(),
            eps,
            upstream.values(),
        ))
    }

    fn swiglu(&self, gate: Tensor<2>, up: Tensor<2>) -> Tensor<2> {
        let [gate, up] = [gate, up].map(Dense::new);
        gate.with_values(kernels::swiglu(gate.values(), up.values()))
    }

    fn swiglu_backward(
        &self,
        gate: Tensor<2>,
        up: Tensor<2>,
        upstream: Tensor<2>,
    ) -> [Tensor<2>; 2] {
        let [gate, up, upstream] = [gate, up, upstream].map(Dense::new);
        kernels::swiglu_backward(gate.values(), up.values(), upstream.values())
            .map(|gradient| gate.with_values(gradient))
    }

    fn rotate(&self, input: Tensor<2>, cos: Tensor<2>, sin: Tensor<2>) -> Tensor<2> {
        let [input, cos, sin] = [input, cos, sin].map(Dense::new);
        input.with_values(kernels::rotate(
            input.values(),
            cos.values(),
            sin.values(),
            cos.columns(),
        ))
    }

    fn attention(&self, input: Attention<'_>) -> Tensor<2> {
        let columns = input.queries.dims()[1];
        tensor(with_attention(input, |attention| attention.forward()), columns)
    }

    fn attention_backward(&self, input: Attention<'_>, upstream: Tensor<2>) -> [Tensor<2>; 3] {
        let (upstream, key_columns) = (Dense::new(upstream), input.keys.dims()[1]);
        let [queries, keys, values] =
            with_attention(input, |attention| attention.backward(upstream.values()));
        [upstream.with_values(queries), tensor(keys, key_columns), tensor(values, key_columns)]
    }

    fn write_rows(&self, pool: Tensor<2>, rows: &[usize], values: Tensor<2>) -> Tensor<2> {
        let [mut pool, values] = [pool, values].map(Dense::new);
        let (width, target) = (values.columns(), pool.values_mut());
        for (row, values) in rows.iter().zip(values.values().chunks_exact(width)) {
            target[row * width..][..width].copy_from_slice(values);
        }
        pool.into_tensor()
    }

    fn log_probs(
        &self,
        logits: Tensor<2>,
        picks: &[Pick<'_>],
        temperature: f32,
    ) -> (Vec<f32>, Tensor<2>) {
        let mut logits = Dense::new(logits);
        (kernels::log_probs(logits.values_mut(), picks, temperature), logits.into_tensor())
    }

    fn log_probs_backward(
        &self,
        probabilities: Tensor<2>,
        picks: &[Pick<'_>],
        temperature: f32,
        upstream: &[f32],
    ) -> Tensor<2> {
        let mut probabilities = Dense::new(probabilities);
        kernels::log_probs_backward(probabilities.values_mut(), picks, temperature, upstream);
        probabilities.into_tensor()
    }
}
