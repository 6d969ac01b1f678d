//! Seeded random inputs.

use burn::tensor::Tensor;
use expweaver_config::Precision;
use expweaver_model::{Device, random_stream};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use crate::compare::dot;

pub struct Noise(Xoshiro256PlusPlus);

impl Noise {
    pub fn new(seed: u64) -> Self {
        Self(random_stream("test", &[seed]))
    }

    /// Uniform within ±1.
    pub fn values(&mut self, count: usize) -> Vec<f32> {
        (0..count).map(|_| self.0.random_range(-1.0..1.0)).collect()
    }

    pub fn matrix(&mut self, rows: usize, columns: usize) -> Tensor<2> {
        Device::cpu(Precision::F32).matrix(self.values(rows * columns), columns)
    }

    pub fn unit_vector(&mut self, width: usize) -> Vec<f32> {
        let values = self.values(width);
        let length = dot(&values, &values).sqrt() as f32;
        values.into_iter().map(|x| x / length).collect()
    }

    pub fn tokens(&mut self, count: usize, vocabulary: usize) -> Vec<u32> {
        (0..count).map(|_| self.0.random_range(0..vocabulary as u32)).collect()
    }
}
