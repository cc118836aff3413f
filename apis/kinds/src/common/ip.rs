//! IP addresses and CIDRs.
//!
//! Older fields take leading zeros and IPv4-mapped addresses with a warning; newer ones take only
//! the canonical form.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use insula_apis::Cursor;
use insula_apis::name::Complaints;

use super::names::complaints;

fn decimal(text: &str) -> Option<u8> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn parse_v4(text: &str) -> Option<Ipv4Addr> {
    let mut parts = text.split('.');
    let mut octet = || decimal(parts.next()?);
    let address = Ipv4Addr::new(octet()?, octet()?, octet()?, octet()?);
    parts.next().is_none().then_some(address)
}

fn parse_v6(text: &str) -> Option<Ipv6Addr> {
    let (head, last) = text.rsplit_once(':')?;
    if last.contains('.') {
        return format!("{head}:{}", parse_v4(last)?).parse().ok();
    }
    let trimmed = text.split(':').map(|group| {
        let zeros = group.bytes().take_while(|byte| *byte == b'0').count();
        &group[zeros.min(group.len().saturating_sub(1))..]
    });
    trimmed.collect::<Vec<_>>().join(":").parse().ok()
}

/// Reads an address leniently. An IPv4-mapped one counts as IPv4.
pub fn parse(text: &str) -> Option<IpAddr> {
    parse_v4(text).map(IpAddr::V4).or_else(|| parse_v6(text).map(|v6| v6.to_canonical()))
}

/// `IPv4` or `IPv6`.
pub fn family(address: IpAddr) -> &'static str {
    if address.is_ipv4() { "IPv4" } else { "IPv6" }
}

pub fn spans_both_families(addresses: impl Iterator<Item = IpAddr>) -> bool {
    let mut families = addresses.map(family);
    families.next().is_some_and(|first| families.any(|other| other != first))
}

/// An address and a prefix length. It prints with the host bits cleared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cidr {
    pub address: IpAddr,
    pub length: u8,
}

impl Cidr {
    /// Reads a CIDR leniently.
    pub fn parse(text: &str) -> Option<Self> {
        let (written, length) = text.split_once('/')?;
        let (mut address, mut length) = (parse(written)?, decimal(length)?);
        if address.is_ipv4() && written.contains(':') {
            match length.checked_sub(96) {
                Some(rest) => length = rest,
                None => address = parse_v6(written)?.into(),
            }
        }
        Some(Self { address, length }).filter(|cidr| length <= cidr.width())
    }

    fn width(self) -> u8 {
        if self.address.is_ipv4() { 32 } else { 128 }
    }

    pub fn network(self) -> IpAddr {
        let mask = u128::MAX.checked_shl((self.width() - self.length).into()).unwrap_or(0);
        match self.address {
            IpAddr::V4(v4) => Ipv4Addr::from_bits(v4.to_bits() & mask as u32).into(),
            IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits() & mask).into(),
        }
    }

    pub fn contains(self, address: IpAddr) -> bool {
        address.is_ipv4() == self.address.is_ipv4()
            && Self { address, ..self }.network() == self.network()
    }
}

impl fmt::Display for Cidr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.network(), self.length)
    }
}

/// An address in an older field.
pub fn address(text: &str) -> Complaints {
    let rule = "must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)";
    complaints([(parse(text).is_none(), rule)])
}

/// A CIDR in an older field.
pub fn cidr(text: &str) -> Complaints {
    let rule = "must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)";
    complaints([(Cidr::parse(text).is_none(), rule)])
}

fn canonical(text: &str, form: impl ToString) -> Complaints {
    let form = form.to_string();
    (form != text).then(|| format!("must be in canonical form ({form:?})")).into_iter().collect()
}

pub fn canonical_address(text: &str) -> Complaints {
    parse(text).map_or_else(|| address(text), |address| canonical(text, address))
}

pub fn canonical_cidr(text: &str) -> Complaints {
    Cidr::parse(text).map_or_else(|| cidr(text), |cidr| canonical(text, cidr))
}

/// An address that traffic from elsewhere can be sent to.
pub fn routable(text: &str) -> Complaints {
    let Some(parsed) = parse(text) else { return address(text) };
    let (link_local, local_multicast) = match parsed {
        IpAddr::V4(v4) => (v4.is_link_local(), v4.octets()[..3] == [224, 0, 0]),
        IpAddr::V6(v6) => (v6.is_unicast_link_local(), v6.segments()[0] & 0xff0f == 0xff02),
    };
    if parsed.is_unspecified() {
        return vec![format!("may not be unspecified ({text})")];
    }
    complaints([
        (parsed.is_loopback(), "may not be in the loopback range (127.0.0.0/8, ::1/128)"),
        (link_local, "may not be in the link-local range (169.254.0.0/16, fe80::/10)"),
        (local_multicast, "may not be in the link-local multicast range (224.0.0.0/24, ff02::/10)"),
    ])
}

const DOOMED: &str = "will be considered invalid in a future Kubernetes release";

fn is_standard(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok_and(|address| address.to_canonical() == address)
}

/// The warning for an address that is not in canonical form.
pub fn address_warning(at: Cursor) -> Option<String> {
    let text = at.text();
    let form = parse(text)?.to_string();
    if !is_standard(text) {
        return Some(format!("{at}: non-standard IP address {text:?} {DOOMED}: use {form:?}"));
    }
    (form != text).then(|| {
        format!("{at}: IPv6 address {text:?} should be in RFC 5952 canonical format ({form:?})")
    })
}

/// The warnings for a CIDR that is not in canonical form.
pub fn cidr_warnings(at: Cursor) -> Vec<String> {
    let text = at.text();
    let (Some(cidr), Some((address, length))) = (Cidr::parse(text), text.split_once('/')) else {
        return Vec::new();
    };
    let (mut warnings, form) = (Vec::new(), cidr.to_string());
    if cidr.network() != cidr.address {
        let single = format!("{}/{}", cidr.address, cidr.width());
        warnings.push(format!(
            "{at}: CIDR value {text:?} is ambiguous in this context (should be {form:?} or {single:?}?)"
        ));
    }
    if !is_standard(address) || length != cidr.length.to_string() {
        warnings.push(format!("{at}: non-standard CIDR value {text:?} {DOOMED}: use {form:?}"));
    }
    if warnings.is_empty() && form != text {
        warnings.push(format!(
            "{at}: IPv6 CIDR value {text:?} should be in RFC 5952 canonical format ({form:?})"
        ));
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lenient_forms_are_read_but_are_not_canonical() {
        for (written, meant) in [
            ("010.001.0.1", "10.1.0.1"),
            ("::ffff:1.2.3.04", "1.2.3.4"),
            ("2001:DB8:0::00001", "2001:db8::1"),
        ] {
            assert_eq!(parse(written).unwrap().to_string(), meant);
            assert!(!canonical_address(written).is_empty() && canonical_address(meant).is_empty());
        }
        for bad in ["", "1.2.3", "1.2.3.4.5", "1.2.3.256", "+1.2.3.4", "fe80::1%eth0", ":é"] {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }

    #[test]
    fn a_cidr_holds_addresses_of_its_own_family() {
        let holds = |cidr, address| Cidr::parse(cidr).unwrap().contains(parse(address).unwrap());
        assert!(holds("10.0.3.4/16", "10.0.255.1") && holds("::/0", "fd00::1"));
        assert!(!holds("10.0.0.0/16", "10.1.0.0") && !holds("::/0", "10.0.0.1"));
        assert_eq!(Cidr::parse("10.0.0.0/33"), None);
    }
}
