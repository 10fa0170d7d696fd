//! The file that `halo learn` writes: two lines of JSON, of which the first names the format and has the checksum of
//! the second. It is a stored format, so a change to it, or to the features that its weights are for, needs a new version.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use halo_core::digest::Hasher;
use halo_infer::heads::{Classifier, Tagger};
use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::fields::{Fields, Role};
use super::heads::Heads;
use crate::local::DateOrder;

const FORMAT: &str = "halo-model";
const VERSION: u32 = 1;
/// The first line is never longer, so another kind of file is refused without being read.
const HEADER_BYTES: u64 = 1024;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    checksum: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct EncoderRecord {
    /// Its name on the hub, or its folder. A relative path starts from the model's folder.
    pub name: String,
    pub fingerprint: String,
    pub dimension: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ModelFile {
    pub encoder: EncoderRecord,
    #[serde(rename = "type")]
    pub signature: BTreeMap<String, String>,
    /// The names of the call's inputs, if it has several.
    pub inputs: Vec<String>,
    /// The models that gave the labels, if a batch did.
    pub labelled_by: Vec<String>,
    pub date_order: Option<DateOrder>,
    pub calibration: Calibration,
    pub weights: Weights,
}

/// Parameters are little-endian 32-bit floats, in base64.
#[derive(Serialize, Deserialize)]
pub(crate) struct Weights {
    classifiers: BTreeMap<String, Vec<String>>,
    tagger: Option<(Vec<String>, String)>,
}

pub(super) const DAMAGED: &str = "it is damaged or incomplete";

fn checksum(body: &[u8]) -> String {
    format!("{:032x}", u128::from_be_bytes(Hasher::digest([body])))
}

fn open(path: &Path) -> Result<(Header, impl Read), String> {
    let mut reader = BufReader::new(std::fs::File::open(path).map_err(|error| error.to_string())?);
    let mut line = Vec::new();
    reader.by_ref().take(HEADER_BYTES).read_until(b'\n', &mut line).map_err(|error| error.to_string())?;
    let header = serde_json::from_slice::<Header>(&line).ok().filter(|header| header.format == FORMAT);
    Ok((header.ok_or("it is damaged, or is not a file that `halo learn` wrote")?, reader))
}

pub(crate) fn is_model(path: &Path) -> bool {
    open(path).is_ok()
}

impl ModelFile {
    /// Gives the checksum too. An error says what is wrong with the file.
    pub fn read(path: &Path) -> Result<(Self, String), String> {
        let (Header { version, checksum: expected, .. }, mut reader) = open(path)?;
        if version != VERSION {
            return Err(format!("it has version {version} of the format, and this Halo reads version {VERSION}"));
        }
        let mut body = Vec::new();
        reader.read_to_end(&mut body).map_err(|error| error.to_string())?;
        let body = Some(body.trim_ascii_end()).filter(|body| checksum(body) == expected).ok_or(DAMAGED)?;
        Ok((serde_json::from_slice(body).map_err(|_| DAMAGED)?, expected))
    }

    pub fn to_text(&self) -> serde_json::Result<String> {
        let body = serde_json::to_string(self)?;
        let header = Header { format: FORMAT.into(), version: VERSION, checksum: checksum(body.as_bytes()) };
        Ok(format!("{}\n{body}\n", serde_json::to_string(&header)?))
    }
}

fn encode(parameters: Vec<f32>) -> String {
    BASE64_STANDARD.encode(parameters.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<_>>())
}

fn decode(text: &str) -> Option<Vec<f32>> {
    let bytes = BASE64_STANDARD.decode(text).ok()?;
    bytes.as_chunks().0.iter().map(|bytes| Some(f32::from_le_bytes(*bytes)).filter(|it| it.is_finite())).collect()
}

impl Weights {
    pub fn of(heads: &Heads, fields: &Fields) -> Self {
        let name = |index: &usize| fields.all[*index].name();
        let classifiers = heads.classifiers.iter().map(|(index, classifiers)| {
            (name(index), classifiers.iter().map(|classifier| encode(classifier.parameters())).collect())
        });
        let tagger =
            heads.tagger.as_ref().map(|(slots, it)| (slots.iter().map(name).collect(), encode(it.parameters())));
        Self { classifiers: classifiers.collect(), tagger }
    }

    pub(super) fn has(&self, field: &str) -> bool {
        self.classifiers.contains_key(field) || self.tagger.iter().flat_map(|(slots, _)| slots).any(|it| it == field)
    }

    /// `None` if the weights do not have the shape that these fields call for.
    pub(super) fn heads(&self, fields: &Fields, dimension: usize) -> Option<Heads> {
        let index = |name: &String| fields.all.iter().position(|field| field.name() == *name);
        let classifiers = self.classifiers.iter().map(|(name, texts)| {
            let (index, field) = index(name).map(|index| (index, &fields.all[index]))?;
            let Role::Chosen(options) = &field.role else { return None };
            let classes = if field.is_list { 2 } else { options.len() };
            let read = |text: &String| Classifier::from_parameters(&decode(text)?, dimension, classes);
            Some((index, texts.iter().map(read).collect::<Option<_>>()?))
        });
        let tagger = match &self.tagger {
            Some((slots, text)) => Some((
                slots.iter().map(index).collect::<Option<_>>()?,
                Tagger::from_parameters(&decode(text)?, dimension, slots.len())?,
            )),
            None => None,
        };
        Some(Heads { classifiers: classifiers.collect::<Option<_>>()?, tagger })
    }
}
