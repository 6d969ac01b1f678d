use burn::tensor::{Bool, DType, Int, Tensor, TensorData};
use expweaver_config::{DeviceChoice, ModelSettings, Precision};

use crate::ModelError;
use crate::ops::{Fused, Ops, Plain};

/// Where tensors live, how the frozen weights are stored, and which operations run on them.
#[derive(Clone)]
pub struct Device {
    burn: burn::tensor::Device,
    cuda: Option<usize>,
    frozen: DType,
    fused: bool,
}

impl Device {
    pub fn open(settings: &ModelSettings) -> Result<Self, ModelError> {
        match settings.device {
            DeviceChoice::Cpu => Ok(Self::cpu(settings.precision)),
            DeviceChoice::Cuda(index) => Self::cuda(index, settings.precision),
            DeviceChoice::Auto => Self::cuda(0, settings.precision).or_else(|error| {
                if let (true, ModelError::NoCuda(cause)) = (cfg!(feature = "cuda"), error) {
                    tracing::warn!("Using the CPU, because {cause}");
                }
                Ok(Self::cpu(settings.precision))
            }),
        }
    }

    pub fn cpu(precision: Precision) -> Self {
        let frozen = if precision == Precision::Bf16 { DType::BF16 } else { DType::F32 };
        Self { burn: burn::tensor::Device::flex(), cuda: None, frozen, fused: true }
    }

    pub fn cuda(index: usize, precision: Precision) -> Result<Self, ModelError> {
        let frozen = if precision == Precision::F32 { DType::F32 } else { DType::BF16 };
        Ok(Self { burn: probe_cuda(index)?, cuda: Some(index), frozen, fused: false })
    }

    /// The same device with the operations that CUDA runs, so that they can be tested anywhere.
    pub fn with_plain_ops(self) -> Self {
        Self { fused: false, ..self }
    }

    pub fn is_cuda(&self) -> bool {
        self.cuda.is_some()
    }

    pub fn ops(&self) -> &'static dyn Ops {
        if self.fused { &Fused } else { &Plain }
    }

    pub(crate) fn frozen_type(&self) -> DType {
        self.frozen
    }

    /// The type of attention keys and values. The CPU's kernels compute in f32 throughout.
    pub(crate) fn cache_type(&self) -> DType {
        if self.fused { DType::F32 } else { self.frozen }
    }

    pub(crate) fn zeros(&self, shape: [usize; 2], dtype: DType) -> Tensor<2> {
        Tensor::zeros(shape, (&self.burn, dtype))
    }

    pub(crate) fn upload(&self, data: TensorData, dtype: DType) -> Tensor<2> {
        Tensor::from_data(data.convert_dtype(dtype), (&self.burn, dtype))
    }

    /// An f32 matrix from row-major values.
    pub fn matrix(&self, values: Vec<f32>, columns: usize) -> Tensor<2> {
        let shape = [values.len() / columns, columns];
        self.upload(TensorData::new(values, shape), DType::F32)
    }

    pub fn indices(&self, indices: impl IntoIterator<Item = usize>) -> Tensor<1, Int> {
        index_tensor(indices, &self.burn)
    }
}

impl std::fmt::Display for Device {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let precision = if self.frozen == DType::BF16 { "bf16" } else { "f32" };
        match self.cuda {
            Some(index) => write!(formatter, "cuda:{index}, {precision}"),
            None => write!(formatter, "cpu, {precision}"),
        }
    }
}

/// A tensor's values on the host, row-major.
pub fn to_vec<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.try_into_vec_as().expect("the device failed to return a tensor")
}

pub(crate) fn index_tensor(
    indices: impl IntoIterator<Item = usize>,
    device: &burn::tensor::Device,
) -> Tensor<1, Int> {
    let indices: Vec<i32> = indices.into_iter().map(|index| index as i32).collect();
    let shape = [indices.len()];
    Tensor::from_data(TensorData::new(indices, shape), device)
}

pub(crate) fn mask_tensor<const D: usize>(
    flags: Vec<bool>,
    shape: [usize; D],
    device: &burn::tensor::Device,
) -> Tensor<D, Bool> {
    Tensor::from_data(TensorData::new(flags, shape), device)
}

#[cfg(not(feature = "cuda"))]
fn probe_cuda(_: usize) -> Result<burn::tensor::Device, ModelError> {
    Err(ModelError::NoCuda("this build has no CUDA support (`make cuda` builds one)".into()))
}

/// Without a usable GPU, Burn's first operation returns and a background thread panics. Only a
/// read-back shows whether the device works, and the first panic says why not.
#[cfg(feature = "cuda")]
fn probe_cuda(index: usize) -> Result<burn::tensor::Device, ModelError> {
    use std::sync::{Arc, OnceLock};

    let first_panic = Arc::new(OnceLock::new());
    let recorder = Arc::clone(&first_panic);
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        recorder.get_or_init(|| panic.payload_as_str().unwrap_or_default().to_owned());
    }));
    let outcome = std::panic::catch_unwind(|| {
        let device = burn::tensor::Device::cuda(index);
        let sum = Tensor::<1>::ones([2], &device).sum().try_into_scalar::<f32>();
        sum.map(|_| device).map_err(|error| error.to_string())
    });
    std::panic::set_hook(hook);
    outcome.unwrap_or_else(|_| Err(String::new())).map_err(|error| {
        let cause = first_panic.get().unwrap_or(&error);
        // What follows a dash is a long list of the file names that were tried.
        let cause = cause.lines().next().and_then(|line| line.split(" - ").next()).unwrap_or_default();
        ModelError::NoCuda(format!(
            "GPU {index} is not usable: it needs an NVIDIA driver, NVRTC and the CUDA headers ({cause})"
        ))
    })
}
