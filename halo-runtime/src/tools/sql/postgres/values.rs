//! Values to and from PostgreSQL. They go out as text, which the server reads for any type, and
//! come back in its binary forms.

use std::error::Error;
use std::fmt::Write;

use bytes::{Buf, BytesMut};
use halo_core::json;
use halo_core::value::{Number, Value};
use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};
use tokio_postgres::types::{Format, FromSql, IsNull, Kind, ToSql, Type, to_sql_checked};

use crate::tools::sql::float;

type Converted<T> = Result<T, Box<dyn Error + Sync + Send>>;

/// PostgreSQL's binary dates and timestamps are offsets from this moment.
const EPOCH: DateTime = DateTime::constant(2000, 1, 1, 0, 0, 0, 0);

#[derive(Debug)]
pub(super) struct Parameter<'v>(pub &'v Value);

impl ToSql for Parameter<'_> {
    fn to_sql(&self, ty: &Type, out: &mut BytesMut) -> Converted<IsNull> {
        if self.0.is_null() {
            return Ok(IsNull::Yes);
        }
        out.extend_from_slice(literal(self.0, ty).as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

fn literal(value: &Value, ty: &Type) -> String {
    match (value, ty.kind()) {
        (_, Kind::Domain(base)) => literal(value, base),
        _ if matches!(*ty, Type::JSON | Type::JSONB) => value.to_string(),
        (Value::Array(items), Kind::Array(member)) => {
            let item = |item: &Value| match item {
                Value::Null => "NULL".into(),
                _ => format!("\"{}\"", literal(item, member).replace('\\', "\\\\").replace('"', "\\\"")),
            };
            format!("{{{}}}", items.iter().map(item).collect::<Vec<_>>().join(","))
        }
        (Value::Number(number), _) if matches!(*ty, Type::INT2 | Type::INT4 | Type::INT8) => {
            number.as_integer().as_ref().unwrap_or(number).to_string()
        }
        _ => value.to_text(),
    }
}

pub(super) struct Cell(pub Value);

impl FromSql<'_> for Cell {
    fn from_sql(ty: &Type, raw: &[u8]) -> Converted<Self> {
        decode(ty, raw).map(Self)
    }

    fn from_sql_null(_: &Type) -> Converted<Self> {
        Ok(Self(Value::Null))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

fn decode(ty: &Type, mut raw: &[u8]) -> Converted<Value> {
    let after_epoch = |duration| {
        EPOCH.checked_add(duration).map_err(|_| "the date is infinite or too far off; cast it with `::text`")
    };
    Ok(match *ty {
        Type::VOID => Value::Null,
        Type::BOOL => Value::Bool(raw.try_get_u8()? != 0),
        Type::INT2 => Value::Number(i32::from(raw.try_get_i16()?).into()),
        Type::INT4 => Value::Number(raw.try_get_i32()?.into()),
        Type::INT8 => Value::Number(raw.try_get_i64()?.into()),
        Type::OID => Value::Number(raw.try_get_u32()?.into()),
        Type::FLOAT4 => float(raw.try_get_f32()?)?,
        Type::FLOAT8 => float(raw.try_get_f64()?)?,
        Type::NUMERIC => Value::Number(numeric(raw)?),
        Type::JSON => json::read(str::from_utf8(raw)?)?,
        Type::JSONB => json::read(str::from_utf8(raw.strip_prefix(&[1]).ok_or("unknown version of jsonb")?)?)?,
        Type::UUID => uuid::Uuid::from_slice(raw).map_err(|error| error.to_string())?.to_string().into(),
        Type::DATE => {
            after_epoch(SignedDuration::from_hours(24 * i64::from(raw.try_get_i32()?)))?.date().to_string().into()
        }
        Type::TIME => Time::midnight().checked_add(SignedDuration::from_micros(raw.try_get_i64()?))?.to_string().into(),
        Type::TIMESTAMP => after_epoch(SignedDuration::from_micros(raw.try_get_i64()?))?.to_string().into(),
        Type::TIMESTAMPTZ => format!("{}Z", after_epoch(SignedDuration::from_micros(raw.try_get_i64()?))?).into(),
        _ => match ty.kind() {
            Kind::Domain(base) => decode(base, raw)?,
            Kind::Array(_) => Vec::<Cell>::from_sql(ty, raw)?.into_iter().map(|cell| cell.0).collect(),
            Kind::Enum(_) => str::from_utf8(raw)?.into(),
            _ if *ty == Type::CHAR || *ty == Type::XML => str::from_utf8(raw)?.into(),
            _ if <&str as FromSql>::accepts(ty) => <&str>::from_sql(ty, raw)?.into(),
            _ => return Err(format!("JSON has no form for the type `{ty}`; cast it with `::text`").into()),
        },
    })
}

/// The digits are in base 10,000, and the first is worth 10,000 to the power of `weight`.
fn numeric(mut raw: &[u8]) -> Converted<Number> {
    let (count, weight) = (raw.try_get_u16()?, i32::from(raw.try_get_i16()?));
    let (sign, scale) = (raw.try_get_u16()?, raw.try_get_u16()?);
    let digits = (0..count).map(|_| raw.try_get_u16()).collect::<Result<Vec<_>, _>>()?;
    let digit =
        |power: i32| usize::try_from(weight - power).ok().and_then(|index| digits.get(index)).copied().unwrap_or(0);
    let mut text = String::from(match sign {
        0 => "",
        0x4000 => "-",
        _ => return Err("JSON has no number for NaN or infinity".into()),
    });
    write!(text, "{}", digit(weight.max(0)))?;
    (0..weight).rev().try_for_each(|power| write!(text, "{:04}", digit(power)))?;
    if scale > 0 {
        text.push('.');
        let end = text.len() + usize::from(scale);
        (1..=i32::from(scale.div_ceil(4))).try_for_each(|place| write!(text, "{:04}", digit(-place)))?;
        text.truncate(end);
    }
    Ok(Number::parse(&text).map_err(|error| format!("{error}; cast it with `::text`"))?)
}
