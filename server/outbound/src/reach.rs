//! Which addresses a tenant may have the server call.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;
use std::sync::Arc;

use ipnet::IpNet;

/// A range of addresses, such as `10.0.0.0/8`. An address alone is a range of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cidr(IpNet);

const fn v4([a, b, c]: [u8; 3], prefix: u8) -> Cidr {
    Cidr(IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(a, b, c, 0)), prefix))
}

const fn v6([a, b]: [u16; 2], prefix: u8) -> Cidr {
    Cidr(IpNet::new_assert(IpAddr::V6(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0)), prefix))
}

const NOT_PUBLIC: [Cidr; 14] = [
    v4([0, 0, 0], 8),      // This host.
    v4([10, 0, 0], 8),     // Private.
    v4([100, 64, 0], 10),  // Carrier-grade NAT.
    v4([127, 0, 0], 8),    // Loopback.
    v4([169, 254, 0], 16), // Link-local.
    v4([172, 16, 0], 12),  // Private.
    v4([192, 0, 0], 24),   // Protocol assignments.
    v4([192, 168, 0], 16), // Private.
    v4([198, 18, 0], 15),  // Benchmarking.
    v4([224, 0, 0], 3),    // Multicast, reserved and broadcast.
    v6([0x2001, 0], 32),   // Teredo tunnels.
    // The rest is all that lies outside global unicast, 2000::/3.
    v6([0, 0], 3),
    v6([0x4000, 0], 2),
    v6([0x8000, 0], 1),
];

impl FromStr for Cidr {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range
            .map(Self)
            .map_err(|_| format!("{text:?} is not a range such as 10.0.0.0/8 or fd00::/8"))
    }
}

/// Public addresses, and the other ranges that it was made from.
#[derive(Clone, Debug, Default)]
pub struct Reach(Arc<[Cidr]>);

impl FromIterator<Cidr> for Reach {
    fn from_iter<I: IntoIterator<Item = Cidr>>(allowed: I) -> Self {
        Self(allowed.into_iter().collect())
    }
}

impl Reach {
    pub fn includes(&self, address: IpAddr) -> bool {
        let destination = destination_of(address);
        let is_among = |ranges: &[Cidr]| ranges.iter().any(|range| range.0.contains(&destination));
        !is_among(&NOT_PUBLIC) || is_among(&self.0)
    }
}

/// Where packets end up, for the IPv6 addresses that stand for an IPv4 one.
fn destination_of(address: IpAddr) -> IpAddr {
    let IpAddr::V6(long) = address else { return address };
    match long.segments() {
        // Mapped, NAT64 and 6to4.
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into(),
        _ => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_reach(allowed: &str, inside: &str, outside: &str) {
        let reach: Reach = allowed.split_whitespace().map(|it| it.parse().unwrap()).collect();
        for (addresses, expected) in [(inside, true), (outside, false)] {
            for address in addresses.split_whitespace() {
                assert_eq!(reach.includes(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn by_default_only_public_addresses_are_within_reach() {
        assert_reach(
            "",
            "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0
             169.253.255.255 203.0.113.7 223.255.255.255 2001:db8::1 3fff::1",
            "0.0.0.0 0.1.2.3 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.9.9.9
             169.254.0.1 172.16.0.0 172.31.255.255 192.0.0.8 192.168.1.1 198.19.0.1 224.0.0.1
             255.255.255.255 :: ::1 fc00::1 fdff::1 fe80::1 fec0::1 ff02::1 2001::1",
        );
    }

    #[test]
    fn an_address_in_disguise_is_judged_by_where_it_leads() {
        assert_reach(
            "",
            "::ffff:203.0.113.7 64:ff9b::203.0.113.7 2002:cb00:7107::1",
            "::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::169.254.0.1 64:ff9b:1::203.0.113.7
             2002:7f00:1::1 ::127.0.0.1 ::ffff:0:127.0.0.1",
        );
    }

    #[test]
    fn an_allowed_range_opens_only_itself() {
        assert_reach(
            "10.1.0.0/16 127.0.0.1 fd00::/8",
            "10.1.0.0 10.1.255.255 ::ffff:10.1.2.3 127.0.0.1 fd12::1 203.0.113.7",
            "10.0.255.255 10.2.0.0 127.0.0.2 ::1 fc00::1 0.0.0.0",
        );
        assert_reach("::/0", "::1 fe80::1", "127.0.0.1 ::ffff:127.0.0.1");
        assert_reach("0.0.0.0/0", "127.0.0.1", "::1");
    }

    #[test]
    fn a_malformed_range_is_refused() {
        for text in ["", "10.0.0.0/33", "::/129", "10.0.0/8", "10.0.0.0/", "example.com/8"] {
            assert!(text.parse::<Cidr>().is_err(), "{text}");
        }
    }
}
