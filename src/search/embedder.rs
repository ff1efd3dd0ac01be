//! Text to vectors, with an ONNX model.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use ort::environment::Environment;
use ort::session::builder::GraphOptimizationLevel;
use ort::session::{Session, SessionInputValue};
use ort::value::Tensor;
use tokenizers::{EncodeOptions, Tokenizer, TruncationParams};

use super::halves::quantise;
use crate::error::{Error, Result};

/// Embeds on the calling thread, one text at a time: with int8 weights a vector depends on its batch mates.
pub struct Embedder {
    environment: Environment,
    weights: PathBuf,
    tokenizer: Tokenizer,
    /// Sessions that no thread is using.
    idle: Mutex<Vec<Session>>,
    tokens_read: AtomicUsize,
}

impl Embedder {
    /// How many tokens of a text count.
    pub const MAX_TOKENS: usize = 64;

    pub fn load(runtime: &Path, weights: &Path, tokenizer: &Path) -> Result<Self> {
        let environment = environment(runtime)?;
        let (session, tokens) = std::thread::scope(|scope| {
            let tokens = scope.spawn(|| tokenizers::from_file(tokenizer).map_err(|cause| unusable(tokenizer, cause)));
            (open(&environment, weights), tokens.join().unwrap_or_else(|_| Err(unusable(tokenizer, "not a tokenizer"))))
        });
        Ok(Self {
            environment,
            weights: weights.into(),
            tokenizer: tokens?,
            idle: Mutex::new(vec![session?]),
            tokens_read: 0.into(),
        })
    }

    /// The unit vector of a text.
    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let tokens = self.tokens(text)?;
        self.tokens_read.fetch_add(tokens.len(), Ordering::Relaxed);
        let idle = self.idle.lock().map_err(Error::internal)?.pop();
        let mut session = idle.map_or_else(|| open(&self.environment, &self.weights), Ok)?;
        let mut vector = pooled(&mut session, tokens).map_err(|cause| unusable(&self.weights, cause))?;
        self.idle.lock().map_err(Error::internal)?.push(session);
        let length = vector.iter().map(|element| element * element).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
        vector.iter_mut().for_each(|element| *element /= length);
        Ok(vector)
    }

    /// How many tokens it has embedded so far.
    pub fn tokens_read(&self) -> usize {
        self.tokens_read.load(Ordering::Relaxed)
    }

    pub fn half(&self, text: &str) -> Result<Vec<i8>> {
        Ok(quantise(&self.embed(text)?))
    }

    pub fn tokens(&self, text: &str) -> Result<Vec<i64>> {
        let mut truncation = TruncationParams::default();
        truncation.max_length = Self::MAX_TOKENS;
        let options = EncodeOptions::default().without_padding().with_truncation(truncation);
        let text = &text[..text.floor_char_boundary(Self::MAX_TOKENS * 40)];
        let encoded = self.tokenizer.encode(text, &options).wait().map_err(Error::internal)?;
        Ok(encoded.iter().flat_map(|encoding| encoding.ids()).map(|&token| i64::from(token)).collect())
    }
}

/// A process has one, however many projects it serves.
fn environment(runtime: &Path) -> Result<Environment> {
    static STARTED: Mutex<Option<Environment>> = Mutex::new(None);
    let mut started = crate::locked(&STARTED);
    let start = || {
        let loaded = ort::init_from(runtime).map_err(|cause| unusable(runtime, cause))?;
        loaded.with_telemetry(false).build().map_err(|cause| unusable(runtime, cause))
    };
    let environment = started.clone().map_or_else(start, Ok)?;
    Ok(started.insert(environment).clone())
}

fn open(environment: &Environment, weights: &Path) -> Result<Session> {
    let open = || -> ort::Result<Session> {
        Session::builder(environment)?
            .with_intra_threads(1)?
            .with_optimization_level(GraphOptimizationLevel::All)?
            .commit_from_file(weights)
    };
    open().map_err(|cause| unusable(weights, cause))
}

/// The mean of the token vectors. A model that pools by itself gives one.
fn pooled(session: &mut Session, tokens: Vec<i64>) -> ort::Result<Vec<f32>> {
    let mut inputs: Vec<(String, SessionInputValue)> = Vec::new();
    for input in session.inputs() {
        let values = match input.name() {
            "attention_mask" => vec![1; tokens.len()],
            "token_type_ids" => vec![0; tokens.len()],
            _ => tokens.clone(),
        };
        inputs.push((input.name().into(), Tensor::from_array(([1, tokens.len()], values))?.into()));
    }
    let outputs = session.run(inputs)?;
    let (shape, states) = outputs.get("sentence_embedding").unwrap_or(&outputs[0]).try_extract_tensor::<f32>()?;
    let mut sum = vec![0.0; shape.last().map_or(1, |&width| width.max(1) as usize)];
    for state in states.chunks_exact(sum.len()) {
        sum.iter_mut().zip(state).for_each(|(sum, element)| *sum += element);
    }
    Ok(sum)
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Infrastructure(format!("cannot use {}: {cause}; `aqe code index` mends aqe's own copies", path.display()))
}
