//! Protobuf's wire format: a message is a run of numbered values.

use prost::encoding::{WireType, decode_key, decode_varint};

pub(super) type Result<T> = std::result::Result<T, String>;

#[derive(Clone, Copy)]
pub(super) enum Wire<'a> {
    Varint(u64),
    Fixed(&'a [u8]),
    Delimited(&'a [u8]),
}

fn wrong_type<T>() -> Result<T> {
    Err("a field has the wrong wire type".into())
}

impl<'a> Wire<'a> {
    pub(super) fn integer(self) -> Result<i64> {
        if let Self::Varint(bits) = self { Ok(bits as i64) } else { wrong_type() }
    }

    pub(super) fn double(self) -> Result<f64> {
        let Self::Fixed(bytes) = self else { return wrong_type() };
        bytes.try_into().map(f64::from_le_bytes).or_else(|_| wrong_type())
    }

    pub(super) fn bytes(self) -> Result<&'a [u8]> {
        if let Self::Delimited(bytes) = self { Ok(bytes) } else { wrong_type() }
    }

    pub(super) fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into())
    }

    /// Calls `visit` with each field of this message.
    pub(super) fn fields(self, mut visit: impl FnMut(u32, Self) -> Result<()>) -> Result<()> {
        let mut rest = self.bytes()?;
        while !rest.is_empty() {
            let (number, wire_type) = decode_key(&mut rest).map_err(|error| error.to_string())?;
            visit(number, read(wire_type, &mut rest)?)?;
        }
        Ok(())
    }

    /// The last value of each of this message's fields 1 to `N`.
    pub(super) fn first_fields<const N: usize>(self) -> Result<[Option<Self>; N]> {
        let mut found = [None; N];
        self.fields(|number, wire| {
            if let Some(slot) = found.get_mut(number as usize - 1) {
                *slot = Some(wire);
            }
            Ok(())
        })?;
        Ok(found)
    }
}

pub(super) fn read<'a>(wire_type: WireType, rest: &mut &'a [u8]) -> Result<Wire<'a>> {
    let mut varint = || decode_varint(rest).map_err(|error| error.to_string());
    let (wrap, length): (fn(_) -> _, _) = match wire_type {
        WireType::Varint => return varint().map(Wire::Varint),
        WireType::LengthDelimited => (Wire::Delimited, varint()?),
        WireType::SixtyFourBit => (Wire::Fixed, 8),
        WireType::ThirtyTwoBit => (Wire::Fixed, 4),
        WireType::StartGroup | WireType::EndGroup => return wrong_type(),
    };
    let taken = usize::try_from(length).ok().and_then(|length| rest.split_off(..length));
    taken.map(wrap).ok_or_else(|| "unexpected EOF".into())
}
