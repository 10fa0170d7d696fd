//! A page's picture, which is only decoded or drawn when OCR or a model needs it.

use std::io::Cursor;
use std::sync::Arc;

use hayro::hayro_syntax::Pdf;
use hayro::vello_cpu::color::palette::css::WHITE;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{DynamicImage, ImageDecoder, ImageReader, RgbImage};

use crate::error::{ReadError, Result};
use crate::limits;

/// The longest side that every hosted model takes when a request has many images.
const MODEL_SIDE: u32 = 2000;
/// Past this a PNG is a photograph or a noisy scan, for which JPEG is several times smaller.
const MODEL_PNG_BYTES: usize = 500_000;
/// 5 MB once it is in Base64.
const MODEL_BYTES: usize = 3_750_000;
/// Tesseract is trained on pages of 300 dpi, and a PDF's unit is 1/72 inch.
const OCR_SCALE: f32 = 300.0 / 72.0;
const OCR_SIDE: u32 = 6000;

pub enum Picture {
    Image(Vec<u8>),
    PdfPage(Arc<Pdf>, usize),
}

/// `None` unless the bytes start like a PNG, JPEG or WebP image.
pub fn pixels(bytes: &[u8]) -> Option<u64> {
    let (width, height) = decoder(bytes).ok()?.dimensions();
    Some(u64::from(width) * u64::from(height))
}

fn decoder(bytes: &[u8]) -> Result<impl ImageDecoder> {
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format().map_err(ReadError::damaged)?;
    reader.into_decoder().map_err(ReadError::damaged)
}

impl Picture {
    pub fn image(bytes: Vec<u8>) -> Result<Self> {
        let (width, height) = decoder(&bytes)?.dimensions();
        limits::check_pixels(width, height)?;
        if has_end(&bytes) { Ok(Self::Image(bytes)) } else { Err(ReadError::truncated()) }
    }

    pub fn for_ocr(&self) -> Result<RgbImage> {
        self.draw(OCR_SIDE)
    }

    /// Gives the media type and the file.
    pub fn for_model(&self) -> Result<(&'static str, Vec<u8>)> {
        let image = self.draw(MODEL_SIDE)?;
        let mut file = Vec::new();
        let png = PngEncoder::new_with_quality(&mut file, CompressionType::Default, FilterType::Up);
        image.write_with_encoder(png).map_err(ReadError::damaged)?;
        if file.len() <= MODEL_PNG_BYTES {
            return Ok(("image/png", file));
        }
        for quality in [85, 50, 20] {
            file.clear();
            image.write_with_encoder(JpegEncoder::new_with_quality(&mut file, quality)).map_err(ReadError::damaged)?;
            if file.len() <= MODEL_BYTES {
                break;
            }
        }
        Ok(("image/jpeg", file))
    }

    /// Upright, on white, and no larger than `side` either way.
    fn draw(&self, side: u32) -> Result<RgbImage> {
        match self {
            Self::Image(bytes) => {
                let mut decoder = decoder(bytes)?;
                let orientation = decoder.orientation().map_err(ReadError::damaged)?;
                let mut image = on_white(DynamicImage::from_decoder(decoder).map_err(ReadError::damaged)?);
                let longest = image.width().max(image.height());
                if longest > side {
                    let shrunk = |length| (u64::from(length) * u64::from(side) / u64::from(longest)).max(1) as u32;
                    image = image::imageops::thumbnail(&image, shrunk(image.width()), shrunk(image.height()));
                }
                let mut image = DynamicImage::from(image);
                image.apply_orientation(orientation);
                Ok(image.into_rgb8())
            }
            Self::PdfPage(pdf, index) => {
                let page = &pdf.pages()[*index];
                let (width, height) = page.render_dimensions();
                let scale = OCR_SCALE.min(side as f32 / width.max(height));
                let size = hayro::PixmapSettings { x_scale: scale, y_scale: scale, bg_color: WHITE };
                let pixmap = hayro::render(page, &Default::default(), &Default::default(), &Default::default(), &size);
                let mut image = RgbImage::new(pixmap.width().into(), pixmap.height().into());
                for (pixel, drawn) in image.pixels_mut().zip(pixmap.data()) {
                    pixel.0 = [drawn.r, drawn.g, drawn.b];
                }
                Ok(image)
            }
        }
    }

    /// Whether it is all one colour.
    pub fn is_blank(&self) -> Result<bool> {
        self.draw(MODEL_SIDE / 2).map(|image| is_blank(&image))
    }
}

pub fn is_blank(image: &RgbImage) -> bool {
    let Some(first) = image.pixels().next() else { return true };
    image.pixels().all(|pixel| pixel.0.iter().zip(first.0).all(|(channel, first)| channel.abs_diff(first) < 8))
}

/// Decoders fill in the missing part of a JPEG, and a document may go to a model without being decoded at all.
fn has_end(bytes: &[u8]) -> bool {
    use memchr::memmem::rfind;
    match bytes {
        [0xFF, 0xD8, ..] => {
            let scans = [8, 10, 12, 14].map(|header_length| rfind(bytes, &[0xFF, 0xDA, 0, header_length]));
            rfind(bytes, &[0xFF, 0xD9]) > scans.into_iter().max().flatten()
        }
        [b'R', b'I', b'F', b'F', a, b, c, d, rest @ ..] => rest.len() >= u32::from_le_bytes([*a, *b, *c, *d]) as usize,
        _ => rfind(bytes, b"IEND").is_some(),
    }
}

fn on_white(image: DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.into_rgb8();
    }
    let translucent = image.into_rgba8();
    let mut opaque = RgbImage::new(translucent.width(), translucent.height());
    for (pixel, image::Rgba([red, green, blue, alpha])) in opaque.pixels_mut().zip(translucent.pixels()) {
        pixel.0 = [red, green, blue].map(|channel| 255 - (u16::from(255 - channel) * u16::from(*alpha) / 255) as u8);
    }
    opaque
}
