//! IP addresses and CIDR ranges.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Function, function};
use crate::cost::Cost;
use crate::meter::{Fault, fail};
use crate::value::Val;

/// An address and a prefix length. The address may have bits set beyond the prefix.
#[derive(Clone, Copy, PartialEq)]
pub struct Cidr {
    address: IpAddr,
    length: u8,
}

impl Cidr {
    fn masked(self) -> Self {
        let mask = !u128::MAX.unbounded_shr(self.length.into());
        let address = match self.address {
            IpAddr::V4(address) => Ipv4Addr::from(address.to_bits() & (mask >> 96) as u32).into(),
            IpAddr::V6(address) => Ipv6Addr::from(address.to_bits() & mask).into(),
        };
        Self { address, ..self }
    }

    fn contains(self, address: IpAddr) -> bool {
        Self { address, ..self }.masked() == self.masked()
    }
}

impl fmt::Display for Cidr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address, self.length)
    }
}

const TEST: &str = "(string) bool";
const PROPERTY: &str = "ip.() bool";

pub static FUNCTIONS: &[Function] = &[
    function("ip", "(string) ip; cidr.() ip", Cost::Scan(1), |args, _| match &args[0] {
        Val::Cidr(network) => Ok(Val::Ip(network.address)),
        text => parse_ip(text.text()?).map(Val::Ip),
    }),
    function("isIP", TEST, Cost::Scan(1), |args, _| Ok(parse_ip(args[0].text()?).is_ok().into())),
    function("ip.isCanonical", TEST, Cost::Scan(2), |args, _| {
        Ok((parse_ip(args[0].text()?)?.to_string() == args[0].text()?).into())
    }),
    function("family", "ip.() int", Cost::Unit, |args, _| {
        Ok(Val::Int(if args[0].ip()?.is_ipv4() { 4 } else { 6 }))
    }),
    function("isUnspecified", PROPERTY, Cost::Unit, |args, _| {
        Ok(args[0].ip()?.is_unspecified().into())
    }),
    function("isLoopback", PROPERTY, Cost::Unit, |args, _| Ok(args[0].ip()?.is_loopback().into())),
    function("isLinkLocalUnicast", PROPERTY, Cost::Unit, |args, _| {
        Ok(is_link_local(args[0].ip()?).into())
    }),
    function("isLinkLocalMulticast", PROPERTY, Cost::Unit, |args, _| match args[0].ip()? {
        IpAddr::V4(address) => Ok(matches!(address.octets(), [224, 0, 0, _]).into()),
        IpAddr::V6(address) => Ok((address.segments()[0] & 0xff0f == 0xff02).into()),
    }),
    function("isGlobalUnicast", PROPERTY, Cost::Unit, |args, _| {
        Ok(is_global_unicast(args[0].ip()?).into())
    }),
    function("cidr", "(string) cidr", Cost::Scan(1), |args, _| {
        parse_cidr(args[0].text()?).map(Val::Cidr)
    }),
    function("isCIDR", TEST, Cost::Scan(1), |args, _| {
        Ok(parse_cidr(args[0].text()?).is_ok().into())
    }),
    function("masked", "cidr.() cidr", Cost::Unit, |args, _| {
        Ok(Val::Cidr(args[0].cidr()?.masked()))
    }),
    function("prefixLength", "cidr.() int", Cost::Unit, |args, _| {
        Ok(Val::Int(args[0].cidr()?.length.into()))
    }),
    function("containsIP", "T = string ip: cidr.(T) bool", Cost::Network(4), |args, _| {
        let address = args[1].text().map_or_else(|_| args[1].ip(), parse_ip);
        Ok(args[0].cidr()?.contains(address.or(Err(Fault::NoOverload))?).into())
    }),
    function("containsCIDR", "T = string cidr: cidr.(T) bool", Cost::Network(7), |args, _| {
        let (outer, inner) =
            (args[0].cidr()?, args[1].text().map_or_else(|_| args[1].cidr(), parse_cidr)?);
        Ok((outer.length <= inner.length && outer.contains(inner.address)).into())
    }),
];

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

fn is_global_unicast(address: IpAddr) -> bool {
    let is_special = address.is_unspecified() || address.is_loopback() || address.is_multicast();
    !is_special && !is_link_local(address) && address != Ipv4Addr::BROADCAST
}

fn parse_ip(text: &str) -> Result<IpAddr, Fault> {
    let has_zone = || text.split_once('%').is_some_and(|(it, _)| it.parse::<Ipv6Addr>().is_ok());
    match text.parse::<IpAddr>() {
        Ok(address) if address.to_canonical() == address => Ok(address),
        Ok(_) => fail(format_args!("IPv4-mapped IPv6 address {text:?} is not allowed")),
        Err(_) if has_zone() => {
            fail(format_args!("IP address {text:?} with zone value is not allowed"))
        }
        Err(_) => fail(format_args!(
            "IP Address {text:?} parse error during conversion from string: \
             ParseAddr({text:?}): unable to parse IP"
        )),
    }
}

fn parse_cidr(text: &str) -> Result<Cidr, Fault> {
    let refuse = |cause: &dyn fmt::Display| {
        let start = "network address parse error during conversion from string";
        Fault::new(format_args!("{start}: {start}: netip.ParsePrefix({text:?}): {cause}"))
    };
    let (address, digits) = text.rsplit_once('/').ok_or_else(|| refuse(&"no '/'"))?;
    let address = parse_ip(address).map_err(|cause| refuse(&cause))?;
    let most = if address.is_ipv4() { 32 } else { 128 };
    let length = digits.parse().ok().filter(|it: &u8| *it <= most && it.to_string() == digits);
    Ok(Cidr { address, length: length.ok_or_else(|| refuse(&"prefix length out of range"))? })
}
